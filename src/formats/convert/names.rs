//! What a column, key or property means, by its name.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Title,
    Description,
    Details,
    /// Long text that goes into `details` under its name.
    LongText,
    /// Criteria, one on each line or bullet.
    Acceptance,
    /// The type, which becomes a label.
    Kind,
    Status,
    /// Dependable where the status is free text.
    StatusCategory,
    /// Tells work that was dropped from work that was done.
    Resolution,
    /// A label that may also name a status.
    List,
    /// A label that may say that work has begun, but never that it has ended.
    Section,
    Priority,
    /// The day as it is written.
    Due,
    /// An instant, whose day depends on the time zone.
    DueInstant,
    DeferUntil,
    /// A yes or no whose name says why the task is not ready.
    Held,
    Recurrence,
    Label,
    Labels,
    Paths,
    Assignee,
    Id,
    /// Another id that links may use.
    SecondId,
    ExternalId,
    Parent,
    BlockedBy,
    Blocks,
    Comment,
    /// `date;author;text`
    JiraComment,
    /// As our own JSON has them.
    Notes,
    Created,
    Updated,
    /// A time, or yes or no; so are the next three.
    Completed,
    Cancelled,
    Archived,
    Deleted,
    NeedsInput,
    /// This and the next four are only in our own export.
    Ref,
    Review,
    Author,
    Approved,
    Work,
    /// Has no field here, so it goes into `details`.
    Other,
    /// The other tool's bookkeeping.
    Ignored,
}

/// For each field its names, separated by `|`, the best first.
pub type Mapping = &'static [(Field, &'static str)];

/// The fields that the argument `columns` can name.
pub const ASSIGNABLE: &[(&str, Field)] = &[
    ("title", Field::Title),
    ("description", Field::Description),
    ("details", Field::Details),
    ("status", Field::Status),
    ("priority", Field::Priority),
    ("dueDate", Field::Due),
    ("deferUntil", Field::DeferUntil),
    ("acceptance", Field::Acceptance),
    ("labels", Field::Labels),
    ("paths", Field::Paths),
    ("assignee", Field::Assignee),
    ("recurrence", Field::Recurrence),
    ("id", Field::Id),
    ("parent", Field::Parent),
    ("blockedBy", Field::BlockedBy),
    ("blocks", Field::Blocks),
    ("note", Field::Comment),
    ("createdAt", Field::Created),
    ("updatedAt", Field::Updated),
    ("completedAt", Field::Completed),
    ("other", Field::Other),
];

/// The names that people and most trackers use.
pub const COMMON: Mapping = &[
    (
        Field::Title,
        "title|task title|task name|summary|issue title|card name|item name|subject|task|todo|action item|name|content\
         |item|issue|action|activity|story|user story|titel|aufgabe|aufgabenname|zusammenfassung|betreff|titre|tâche\
         |résumé|título|tarea|resumen|tarefa|resumo|titolo|riepilogo|attività|taak|samenvatting|nombre|nom|nome\
         |podsumowanie|название|задача|тема|标题|任务|任务名称|概要|タイトル|タスク|タスク名|件名|要約|제목|요약",
    ),
    (
        Field::Description,
        "description|task description|card description|desc|task content|body|notes|note|beschreibung|notizen\
         |descripción|notas|descrição|descrizione|beschrijving|opis|описание|描述|説明|설명",
    ),
    (Field::Details, "details|detail"),
    (Field::LongText, "test strategy|steps to reproduce"),
    (
        Field::Acceptance,
        "acceptance criteria|acceptance|verification criteria|success criteria|definition of done|done when\
         |custom field (acceptance criteria)|akzeptanzkriterien|critères d'acceptation|criterios de aceptación\
         |critérios de aceitação|验收标准",
    ),
    (
        Field::Kind,
        "issue type|work type|work item type|task type|type|kind|vorgangstyp|type de ticket|tipo de incidencia\
         |tipo de item|тип задачи|问题类型|課題タイプ",
    ),
    (Field::DeferUntil, "defer until|deferred until|defer date|hide until|snoozed until|not before"),
    (Field::Held, "blocked|is blocked|on hold|deferred|draft|is draft"),
    (
        Field::Status,
        "status|state|task status|current state|progress|estado|statut|état|stato|статус|状态|ステータス|상태",
    ),
    (Field::List, "list name|list|column|stage|bucket name|bucket"),
    (Field::Section, "section"),
    (
        Field::Priority,
        "priority|prio|importance|priorität|priorité|prioridad|prioridade|priorità|prioriteit|priorytet|приоритет|优先级\
         |優先度|우선 순위",
    ),
    (
        Field::Due,
        "due date|due|due on|due at|due by|date due|deadline|target date|end date|fälligkeitsdatum|fällig|fällig am|frist\
         |échéance|date d'échéance|fecha de vencimiento|fecha límite|vencimiento|data de vencimento|data limite|prazo\
         |scadenza|data di scadenza|срок|срок исполнения|截止日期|到期日|期限|期日|마감일|기한",
    ),
    (Field::Recurrence, "recurrence|repeat|repeats|recurring|rrule"),
    (
        Field::Labels,
        "labels|label|tags|tag|categories|category|stichwörter|kategorie|étiquettes|etiquetas|etichette|метки|标签|ラベル|タグ",
    ),
    (Field::Paths, "paths|files|modified files"),
    (
        Field::Assignee,
        "assignee|assignees|assigned to|assigned|assignee name|owner|owners|owned by|responsible|members|bearbeiter\
         |zugewiesene person|verantwortlich|responsable|personne assignée|persona asignada|responsável|assegnatario\
         |исполнитель|负责人|经办人|担当者|담당자",
    ),
    (Field::Id, "key|issue key|id|task id|issue id|card id|item id|ticket id|work item id|uid|uuid|number|nr|no|#|wbs"),
    (Field::ExternalId, "external id"),
    (Field::Parent, "parent|parent id|parent key|parent task|parent task id|parent issue|parent item|subtask of"),
    (Field::BlockedBy, "blocked by|depends on|dependencies|dependency|depends|predecessors|prerequisites|blockers"),
    (Field::Blocks, "blocks|blocking|successors"),
    (
        Field::Comment,
        "comments|comment|remarks|kommentar|commentaire|comentario|comentarios|commento|комментарий|备注|コメント",
    ),
    (
        Field::Created,
        "created at|created|created on|created date|date created|creation date|created time|erstellt|création|créé|creada\
         |creado|fecha de creación|criado|creato|создано|创建时间|创建日期|作成日",
    ),
    (
        Field::Updated,
        "updated at|updated|updated on|updated date|date updated|last updated|modified|last modified|last edited time\
         |changed date|aktualisiert|mise à jour|actualizada|actualizado|atualizado|aggiornato|обновлено|更新时间|更新日",
    ),
    (
        Field::Completed,
        "completed at|completed on|completed date|date completed|completion date|completed time|closed at|closed date\
         |resolved|completed|complete|is completed|done|is done|finished|checked|due complete|erledigt|résolu|resuelta\
         |resolvido|risolto|完成时间|完了日",
    ),
    (Field::Archived, "archived|is archived|archived at"),
    (Field::Deleted, "deleted|is deleted|deleted at"),
    (Field::NeedsInput, "needs input"),
];

/// Without case, accents, spaces or punctuation, so that `Due date`, `dueDate` and `DUE_DATE` are one name.
pub fn fold(text: &str) -> String {
    let folded = if text.is_ascii() {
        let mut lower = text.to_ascii_lowercase();
        lower.retain(|letter| letter.is_ascii_alphanumeric());
        lower
    } else {
        let letters = text.nfkd().filter(|letter| letter.is_alphanumeric() && !is_combining_mark(*letter));
        letters.flat_map(char::to_lowercase).collect()
    };
    if folded.is_empty() { text.trim().to_owned() } else { folded }
}

/// Looks words up in any spelling, and tells how early in the table each stands.
pub struct Vocabulary<T>(HashMap<String, (usize, T)>);

impl<T: Copy> Vocabulary<T> {
    pub fn new<'a>(rows: impl IntoIterator<Item = (T, &'a str)>) -> Self {
        let mut words = HashMap::new();
        for (meaning, spellings) in rows {
            for spelling in spellings.split('|') {
                let rank = words.len();
                words.entry(fold(spelling)).or_insert((rank, meaning));
            }
        }
        Self(words)
    }

    pub fn ranked(&self, text: &str) -> Option<(usize, T)> {
        const LONGEST: usize = 400;
        (text.len() <= LONGEST).then(|| self.0.get(&fold(text)).copied())?
    }

    pub fn get(&self, text: &str) -> Option<T> {
        self.ranked(text).map(|(_, meaning)| meaning)
    }
}

pub type Names = Vocabulary<Field>;

impl Names {
    /// The caller's own assignments come first, then each mapping in turn.
    pub fn of(assigned: &[(Field, String)], mappings: &[Mapping]) -> Self {
        let assigned = assigned.iter().map(|(field, name)| (*field, name.as_str()));
        Self::new(
            assigned.chain(mappings.iter().flat_map(|mapping| mapping.iter().map(|(field, names)| (*field, *names)))),
        )
    }

    pub fn field(&self, name: &str) -> (usize, Field) {
        self.ranked(name).unwrap_or((usize::MAX, Field::Other))
    }
}

//! The same table, as other people and programs save it.

use std::io::{Cursor, Write};

use itertools::Itertools;
use mcp_task_server::domain::task::{NewTask, Priority, Status};
use mcp_task_server::formats::{DateOrder, Options};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use super::read;

const CLEAN: &str = "id,title,status,dueDate\n1,Café,DONE,2027-02-01\n2,\"Two, too\",TODO,2027-03-15\n";

fn tasks(name: &str, bytes: impl AsRef<[u8]>, options: &Options) -> Vec<NewTask> {
    read(name, bytes, options).unwrap().0.into_iter().map(|draft| draft.task).collect()
}

fn clean() -> Vec<NewTask> {
    tasks("a.csv", CLEAN, &Options::default())
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn with_dates(first: &str, second: &str) -> String {
    CLEAN.replace("2027-02-01", first).replace("2027-03-15", second)
}

#[test]
fn every_way_of_saving_gives_the_same_tasks() {
    let separated = |by: &str| CLEAN.replace(',', by).replace(&format!("Two{by}"), "Two,");
    let texts = [
        separated(";"),
        separated("\t"),
        separated(", "),
        format!("sep=;\n{}", separated(";")),
        format!("\u{feff}{CLEAN}"),
        format!("```csv\n{CLEAN}```\n"),
        format!("Name,Spring plan\nExported,today\n\n{CLEAN}"),
        format!("{CLEAN},,,\n   \n{}\nTotal,2,,\n", CLEAN.lines().next().unwrap()),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace("é", "e\u{301}"),
        CLEAN.replace("1,Café", "1.0, Café "),
        CLEAN.replace("id,title,status,dueDate", "ID ,Task Name,STATE,Due date (any form)").replace("DONE", "completed"),
        "| id | title | status | due |\n|---|---|:-:|---|\n| 1 | Café | done | 2027-02-01 |\n| 2 | Two, too | open | 2027-03-15 |".into(),
        with_dates("01/02/2027", "15/03/2027"),
        with_dates("2/1/27", "3/15/27"),
        with_dates("01.02.2027", "15.03.2027"),
        with_dates("1 Feb 2027", "\"March 15, 2027\""),
        with_dates("46419", "2027/03/15 23:30"),
    ];
    let files = texts.into_iter().map(String::into_bytes).chain([utf16(&format!("\u{feff}{CLEAN}"))]);
    for file in files {
        for name in ["a.CSV", "a.txt", "stdin"] {
            assert_eq!(tasks(name, &file, &Options::default()), clean(), "{name}: {}", String::from_utf8_lossy(&file));
        }
    }
}

#[test]
fn what_is_ambiguous_is_refused_with_the_argument_that_settles_it() {
    let encoding = |name: &str| Options { encoding: Some(name.into()), ..Options::default() };
    let latin: Vec<u8> = CLEAN.chars().map(|letter| letter as u8).collect();
    for (file, cause, argument, settled) in [
        (latin, "row 2 is not UTF-8", "--encoding", encoding("windows-1252")),
        (utf16(CLEAN), "UTF-16", "--encoding", encoding("utf-16le")),
        (
            with_dates("01/02/2027", "2027-03-15").into_bytes(),
            "\"01/02/2027\" (row 2) may have its day or its month first",
            "--date-order",
            Options { date_order: Some(DateOrder::DayFirst), ..Options::default() },
        ),
        (
            CLEAN.replace("title", "Wat").into_bytes(),
            "no title column among \"id\", \"Wat\"",
            "--column",
            Options::assigning(&["title=wat".into()], &[]).unwrap(),
        ),
    ] {
        let refusal = read("a.csv", &file, &Options::default()).unwrap_err();
        assert!(refusal.contains(cause) && refusal.contains(argument), "{refusal}");
        assert_eq!(tasks("a.csv", &file, &settled), clean(), "{cause}");
    }
}

#[test]
fn the_caller_can_say_what_a_word_means() {
    let file = "title,status,priority\na,Acabado,5\nb,Acabado,0\n";
    let (_, report) = read("a.csv", file, &Options::default()).unwrap();
    assert!(report.warnings.len() == 3 && report.warnings.iter().all(|line| line.contains("--value")), "{report:?}");
    let options = Options::assigning(&[], &["done=acabado".into(), "URGENT=5".into(), "LOW=0".into()]).unwrap();
    let read = tasks("a.csv", file, &options).into_iter().map(|task| (task.status, task.priority)).collect_vec();
    assert_eq!(read, [(Status::Done, Priority::Urgent), (Status::Done, Priority::Low)]);
}

#[test]
fn a_damaged_file_is_refused_with_its_place() {
    let endless = format!("title\nfine\n\"{}", "x".repeat(17 << 20));
    for (name, file, cause) in [
        ("a.csv", "title,status\n\na,TODO\n\"5 inch nail,TODO\nc,DONE\n", "A quote opens in row 4"),
        ("a.csv", "title,status\n\"5 inch nail,TODO\nc,\"DONE\"\n", "A quote opens in row 2"),
        ("a.csv", &with_dates("13/01/2027", "01/13/2027"), "(row 3) has day and month the other way round"),
        ("a.csv", &endless, "row 3 is over the limit of 16 MiB"),
        ("a.csv", " \n", "is empty"),
        ("a.json", "[{\"title\": \"a\"},\n{\"title\": ", "line 2: the file ends too early"),
        ("a.json", "[{\"title\": \"a\"},]", "trailing comma"),
        ("a.json", &format!("[{{\"title\": {}", "[".repeat(200)), "recursion limit"),
        ("a.json", &format!("[{{\"labels\": [{}0]}}]", "0,".repeat(250_000)), "limit of 250000 values"),
        ("a.ics", "BEGIN:VCALENDAR\nBEGIN:VTODO\nSUMMARY:a\n", "line 2 never ends"),
        ("a.md", "# Notes\n\n```\n- [ ] sample\n```\n", "no checkbox"),
        ("a.xlsx", "PK\u{3}\u{4}cut", "no readable xlsx"),
    ] {
        let refusal = read(name, file, &Options::default()).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_workbook_gives_the_sheet_that_looks_most_like_tasks() {
    let (mut book, as_date) = (Workbook::new(), Format::new().set_num_format("dd/mm/yyyy"));
    book.add_worksheet().set_name("People").unwrap().write_column(0, 0, ["Name", "Cook"]).unwrap();
    let sheet = book.add_worksheet().write(0, 0, "Spring plan").unwrap();
    sheet.write_row(2, 1, ["ID", "Title", "Status", "Due"]).unwrap();
    for (row, id, title, status, due) in
        [(3, 1, "Café", "Done", "2027-02-01"), (5, 2, "Two, too", "To do", "2027-03-15")]
    {
        sheet.write(row, 1, id).unwrap().write_row(row, 2, [title, status]).unwrap();
        sheet.write_with_format(row, 4, ExcelDateTime::parse_from_str(due).unwrap(), &as_date).unwrap();
    }
    let file = book.save_to_buffer().unwrap();

    assert_eq!(tasks("a.xlsx", &file, &Options::default()), clean());
    assert!(read("a.xlsx", &file, &Options::default()).unwrap().1.warnings[0].contains("\"People\""));
    assert_eq!(
        tasks("a.xlsx", &file, &Options { sheet: Some("people".into()), ..Options::default() })[0].title,
        "Cook"
    );
}

#[test]
fn a_workbook_that_unpacks_past_the_limit_is_refused_whatever_size_it_declares() {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("xl/sharedStrings.xml", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&b"<si/>".repeat(1000)).unwrap();
    let mut file = archive.finish().unwrap().into_inner();
    let size_at = file.windows(4).position(|mark| mark == b"PK\x01\x02").unwrap() + 24;
    for declared in [200u32 << 20, 10] {
        file[size_at..size_at + 4].copy_from_slice(&declared.to_le_bytes());
        let refusal = read("a.xlsx", &file, &Options::default()).unwrap_err();
        assert!(refusal.contains("over the limit") || declared == 10 && refusal.contains("no readable"), "{refusal}");
    }
}

#[test]
fn a_row_of_dashes_is_no_task_and_no_break_spaces_indent() {
    let (drafts, _) = read("a.csv", "title,status\n---,---\nOne,done\n", &Options::default()).unwrap();
    assert_eq!(drafts.iter().map(|draft| draft.task.title.as_str()).collect::<Vec<_>>(), ["One"]);
    let (drafts, _) = read("a.md", "- [ ] Top\n\u{a0}\u{a0}- [ ] Below\n", &Options::default()).unwrap();
    assert!(drafts[1].links.parent.is_some());
}

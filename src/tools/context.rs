//! What tools share, and who a call comes from.

use std::sync::{Arc, LazyLock};

use mcp_actors::{Call, Principal, ToolError, Transport};

use crate::domain::project::Project;
use crate::domain::text::quoted;
use crate::domain::{fields, limits};
use crate::settings::Settings;
use crate::store::{Caller, Store};

#[derive(Clone)]
pub struct Context {
    pub store: Arc<Store>,
    pub settings: Arc<Settings>,
}

static USER_AT_HOST: LazyLock<String> = LazyLock::new(|| {
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten();
    let host = nix::unistd::gethostname().unwrap_or_default();
    format!("{}@{}", user.map_or_else(|| nix::unistd::getuid().to_string(), |user| user.name), host.display())
});

impl Context {
    /// The project that a call names or means, if its caller may see it.
    pub fn project(&self, call: &Call, named: Option<&str>) -> Result<Project, ToolError> {
        Ok(self.caller(call, named, None)?.project)
    }

    /// The same for a route that is no tool.
    pub fn project_of(&self, principal: &Principal, named: Option<&str>) -> Result<Project, ToolError> {
        let name = match (named, principal.scopes.as_deref()) {
            (Some(name), _) => name,
            (None, Some([only])) => only,
            (None, _) => &self.settings.project,
        };
        let project = Project::named(name).map_err(ToolError::validation)?;
        if !principal.may_see(&project.name) {
            let own = principal.scopes.iter().flatten().take(limits::REPORTED).map(|name| quoted(name));
            return Err(ToolError::forbidden(format!(
                "This key is not for project {}. Pass one of its own as project: {}.",
                quoted(&project.name),
                own.collect::<Vec<_>>().join(", ")
            )));
        }
        Ok(project)
    }

    /// Who is calling. Any call is a sign of life, and renews the caller's claims.
    pub fn caller(&self, call: &Call, project: Option<&str>, agent: Option<&str>) -> Result<Caller, ToolError> {
        let principal = call.principal();
        let agent = match agent.map(|agent| agent.replace('\0', "")).filter(|agent| !agent.trim().is_empty()) {
            Some(agent) => {
                fields::name(agent.into()).map_err(|reason| ToolError::validation(format!("agent: {reason}")))?
            }
            None => self.default_agent(principal, call.transport(), call.session_id()),
        };
        let caller = Caller {
            project: self.project_of(principal, project)?,
            agent,
            principal: principal.id.clone(),
            session: call.session_id().map(str::to_owned),
            is_on_stdio: call.transport() == Transport::Stdio,
        };
        self.store.leases.note_call(&caller.principal, &caller.agent, caller.session.as_deref());
        Ok(caller)
    }

    pub fn default_agent(&self, principal: &Principal, transport: Transport, session: Option<&str>) -> String {
        match (&self.settings.agent, transport, session) {
            (Some(agent), ..) => agent.clone(),
            (None, Transport::Local, _) => USER_AT_HOST.clone(),
            (None, Transport::Stdio, _) => format!("agent-{:06x}", self.store.leases.process.as_fields().0 >> 8),
            (None, Transport::Http, Some(session)) => format!("{}-{session}", principal.name),
            (None, Transport::Http, None) => principal.name.clone(),
        }
    }
}

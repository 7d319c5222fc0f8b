//! `spillbench doctor`.

use spillbench::doctor::{self, Finding, State};
use spillbench::{Context, Error, Result};

use super::{Objections, show};

pub fn execute(context: &Context) -> Result<Objections> {
    let findings = doctor::examine(context)?;
    for Finding { subject, state, detail } in &findings {
        let start = format!("{subject:<9}{state:<9}");
        show(&(start.clone() + &detail.replace('\n', &format!("\n{:1$}", "", start.len()))));
    }
    if let Some(finding) = findings.iter().find(|finding| finding.state == State::Missing) {
        return Err(Error::toolchain(format!("{} is missing", finding.subject)));
    }
    show(
        "\nReady. Try `spillbench run quick`, or `spillbench init` for an experiment of your own.",
    );
    Ok(Objections::new())
}

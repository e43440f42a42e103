//! Man pages and shell completions, made from the command's definition for its packages.

use std::fs;
use std::io;
use std::path::Path;

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Inline, Roff, bold, italic, line_break, roman};
use sluice_settings::{Setting, TABLE};

use crate::failure::Failure;
use crate::output;

/// Where each shell looks, under `share`.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/sluice"),
    (Shell::Zsh, "zsh/vendor-completions/_sluice"),
    (Shell::Fish, "fish/vendor_completions.d/sluice.fish"),
];

/// Writes them all under `share`, a directory like `/usr/share`.
pub fn write(definition: &Command, share: &Path) -> Result<(), Failure> {
    let mut command = without_hidden(definition);
    command.build();
    let mut files = vec![(page_path(&command), main_page(&command))];
    files.extend(descendants(&command).into_iter().map(|it| (page_path(it), page(it))));
    for (shell, path) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "sluice", &mut script);
        files.push((path.into(), Ok(script)));
    }
    files.into_iter().try_for_each(|(path, text)| {
        let path = share.join(path);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all);
        written
            .and_then(|()| fs::write(&path, text?))
            .map_err(|it| output::cannot_write(&path, &it))
    })
}

/// Completions would offer even the hidden subcommands.
fn without_hidden(definition: &Command) -> Command {
    Command::new("sluice")
        .version(env!("CARGO_PKG_VERSION"))
        .about(definition.get_about().cloned().unwrap_or_default())
        .subcommand_required(true)
        .disable_help_subcommand(true)
        .subcommands(definition.get_subcommands().filter(|it| !it.is_hide_set()))
}

fn descendants(command: &Command) -> Vec<&Command> {
    command.get_subcommands().flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

fn page_path(command: &Command) -> String {
    format!("man/man1/{}", Man::new(command.clone()).get_filename())
}

fn page(command: &Command) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    let source = concat!("Sluice ", env!("CARGO_PKG_VERSION"));
    Man::new(command.clone()).source(source).render(&mut text)?;
    Ok(text)
}

fn main_page(command: &Command) -> io::Result<Vec<u8>> {
    let mut roff = Roff::new();
    roff.control("SH", ["ENVIRONMENT"]);
    for Setting { name, values, default, help } in TABLE {
        let lines = [*help, &format!("Values: {values}"), &format!("Default: {default}")];
        let body = lines.map(marked_up).join(&line_break());
        roff.control("TP", []).text([bold(*name)]).text(body);
    }
    let mut text = page(command)?;
    roff.to_writer(&mut text)?;
    Ok(text)
}

/// Puts what is in backticks in italics.
fn marked_up(text: &str) -> Vec<Inline> {
    let parts = text.split('`').enumerate();
    parts.map(|(index, part)| if index % 2 == 0 { roman(part) } else { italic(part) }).collect()
}

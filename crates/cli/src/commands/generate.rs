//! `rootrank generate`

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, Command, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::output::write_out;

#[derive(Args)]
pub struct Generate {
    /// The man page, or the shell to complete in
    #[arg(value_enum)]
    what: What,
}

#[derive(Clone, Copy, ValueEnum)]
enum What {
    Man,
    Bash,
    Zsh,
    Fish,
}

impl Generate {
    pub fn run(self) -> Result<u8> {
        // clap_complete panics if it cannot write, as to a closed pipe.
        let mut text = Vec::new();
        let mut complete =
            |shell| clap_complete::generate(shell, &mut crate::command(), "rootrank", &mut text);
        match self.what {
            What::Man => man_page(&mut text)?,
            What::Bash => complete(Shell::Bash),
            What::Zsh => complete(Shell::Zsh),
            What::Fish => complete(Shell::Fish),
        }
        write_out(|out| out.write_all(&text))?;
        Ok(0)
    }
}

/// One page, with a section for each subcommand.
fn man_page(out: &mut dyn Write) -> io::Result<()> {
    let mut root = crate::command().disable_help_subcommand(true);
    root.build();
    let page = Man::new(root.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    subcommand_sections(&root, out)?;
    writeln!(out, ".SH \"EXIT STATUS\"\n{}", crate::EXIT_STATUS)
}

fn subcommand_sections(parent: &Command, out: &mut dyn Write) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let (page, mut body) = (Man::new(command.clone()), Vec::new());
        page.render_description_section(&mut body)?;
        page.render_synopsis_section(&mut body)?;
        if !command.has_subcommands() {
            page.render_options_section(&mut body)?;
        }
        let title = command.get_bin_name().unwrap_or_default().to_uppercase();
        let body = String::from_utf8_lossy(&body).replace(".SH DESCRIPTION\n", "").replace(".SH ", ".SS ");
        write!(out, ".SH \"{title}\"\n{body}")?;
        subcommand_sections(command, out)?;
    }
    Ok(())
}

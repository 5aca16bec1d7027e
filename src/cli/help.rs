//! The top-level help page: the everyday commands, the others by name in groups, and examples.

use super::output::BOLD;

/// These are listed with their descriptions.
const EVERYDAY: [&str; 9] = ["push", "pull", "sync", "status", "diff", "resolve", "log", "restore", "undo"];

const GROUPS: [(&str, &[&str]); 5] = [
    ("What travels", &["include", "exclude", "forget", "allow", "remote", "config"]),
    ("Run by itself", &["watch", "schedule", "setup", "hook", "mcp"]),
    ("Project memory", &["init", "create", "checkpoint", "resume", "validate", "scope"]),
    ("Working together", &["relay", "task"]),
    ("More", &["show", "login", "logout", "doctor", "completions", "man"]),
];

const EXAMPLES: &str = "  memsync push drive:my-notes   To Google Drive; or to /mnt/usb/notes, or git@host:me/notes.git
  memsync pull drive:my-notes   On another machine, in an empty folder
  memsync push                  From then on, no address is needed";

pub fn arranged(command: clap::Command) -> clap::Command {
    let described =
        |name: &&str| Some(format!("  {BOLD}{name:<9}{BOLD:#} {}\n", command.find_subcommand(name)?.get_about()?));
    let everyday: String = EVERYDAY.iter().filter_map(described).collect();
    let group = |(title, names): &(&str, &[&str])| format!("  {BOLD}{title:<18}{BOLD:#}{}\n", names.join(", "));
    let groups: String = GROUPS.iter().map(group).collect();
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{everyday}\n{groups}\n{BOLD}Examples:{BOLD:#}\n{EXAMPLES}\n\n\
         {BOLD}Options:{BOLD:#}\n{{options}}\n\n`memsync COMMAND --help` tells more."
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_is_in_a_group() {
        let command = crate::cli::command();
        command.clone().debug_assert();
        let mut listed =
            Vec::from_iter(super::GROUPS.iter().flat_map(|(_, names)| *names).chain(&super::EVERYDAY).copied());
        let mut commands = Vec::from_iter(command.get_subcommands().map(clap::Command::get_name));
        listed.sort_unstable();
        commands.sort_unstable();
        assert_eq!(listed, commands);
    }
}

//! What keeps bubblewrap from working on this machine, and how to lift it.

use std::fs;
use std::path::Path;

/// AppArmor's maintainers advise a profile for the program that starts bubblewrap. One for bubblewrap
/// itself would lift the rule for every program.
const APPARMOR: &str = "AppArmor denies namespaces to ordinary users, as on Ubuntu 24.04: allow \
    them to ctxlab with `echo \"abi <abi/4.0>, profile ctxlab $(realpath $(which ctxlab)) \
    flags=(unconfined) { userns, }\" | sudo tee /etc/apparmor.d/ctxlab && sudo systemctl reload \
    apparmor`, or on a CI runner to all with `sudo sysctl -w \
    kernel.apparmor_restrict_unprivileged_userns=0`";
const CONTAINER: &str = "this container forbids the sandbox's namespaces or hides parts of /proc: \
    start it with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
    --security-opt systempaths=unconfined` (for Podman, `--security-opt unmask=ALL`)";
const SWITCHED_OFF: &str = "user namespaces are switched off: run `sudo sysctl -w \
    user.max_user_namespaces=15000`, and on older Debian also set `kernel.unprivileged_userns_clone=1`";
const UNKNOWN: &str = "allow `bwrap` to make user namespaces";

/// The next step, given what bubblewrap said as it failed.
pub(super) fn for_bubblewrap(said: &str) -> &'static str {
    let setting = |name: &str| {
        Some(fs::read_to_string(Path::new("/proc/sys").join(name)).ok()?.trim().to_owned())
    };
    let is_contained =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|file| Path::new(file).exists())
            || std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    choose(said, is_contained, setting)
}

/// `setting` reads one of the kernel's.
fn choose(
    said: &str,
    is_contained: bool,
    setting: impl Fn(&str) -> Option<String>,
) -> &'static str {
    let is = |name, value| setting(name).as_deref() == Some(value);
    // AppArmor lets the namespace be made, and then denies its first use.
    let is_powerless = said.contains("uid map") || said.contains("RTM_NEWADDR");
    if is("user/max_user_namespaces", "0") || is("kernel/unprivileged_userns_clone", "0") {
        SWITCHED_OFF
    } else if is_powerless && is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        APPARMOR
    } else if is_contained || said.contains("mount proc") {
        CONTAINER
    } else {
        UNKNOWN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_on_ubuntu_is_told_from_ubuntu_itself() {
        let ubuntu = |name: &str| name.contains("apparmor").then(|| "1".to_owned());
        assert_eq!(choose("bwrap: setting up uid map: Permission denied", false, ubuntu), APPARMOR);
        assert_eq!(choose("bwrap: loopback: Failed RTM_NEWADDR", false, ubuntu), APPARMOR);
        assert_eq!(
            choose("bwrap: No permissions to create new namespace", true, ubuntu),
            CONTAINER
        );
        assert_eq!(
            choose("bwrap: setting up uid map: Permission denied", false, |_| None),
            UNKNOWN
        );
    }
}

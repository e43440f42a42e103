//! Lays out the tree of files that the archive and the Debian package both hold: the *products*
//! (Sluice's programs and libraries), the manuals and the licences.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::notice;

/// Each product of the build, and its directory under the prefix.
pub const PRODUCTS: [(&str, &str); 4] = [
    ("sluice", "bin"),
    ("libsluice_icd.so", "lib/sluice"),
    ("libsluice_check.so", "lib/sluice"),
    ("sluice-compiler", "lib/sluice"),
];

/// Where the manual and the licences go, under the prefix.
pub const DOCUMENTS: &str = "share/doc/sluice";

/// Fills `prefix`, a directory like `/usr`, from the directory `built`. Gives the products' paths.
pub fn fill(shell: &Shell, built: &Path, prefix: &Path) -> Result<Vec<PathBuf>> {
    let mut products = Vec::new();
    for (name, directory) in PRODUCTS {
        let staged = shell.create_dir(prefix.join(directory))?.join(name);
        cmd!(shell, "strip --remove-section=.comment {built}/{name} -o {staged}").run()?;
        products.push(staged);
    }
    cmd!(shell, "{built}/sluice write-manuals {prefix}/share").run()?;

    let documents = shell.create_dir(prefix.join(DOCUMENTS))?;
    cmd!(shell, "cp --recursive README.md docs NOTICE LICENSE-APACHE LICENSE-MIT {documents}")
        .run()?;
    notice::copy_licences(shell, &documents.join("licenses"))?;

    // The modes so far depend on the umask, and on where each file came from.
    cmd!(shell, "chmod --recursive a-x,u=rwX,go=rX {prefix}").run()?;
    let programs = products.iter().filter(|product| product.extension().is_none());
    cmd!(shell, "chmod 755 {programs...}").run()?;
    Ok(products)
}

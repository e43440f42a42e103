//! `sluice cache`: shows the size of the disk cache of compiled programs, or clears it.

use sluice_program_cache::{Cache, Usage};
use sluice_settings::name;

use crate::failure::Failure;
use crate::{settings, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Delete all that Sluice has put there, and nothing else
    Clear,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let settings = settings::read(&[])?;
    let cache = Cache::new(&settings).ok_or_else(|| {
        Failure::new(format!("there is no cache, for want of a home; set `{}`", name::CACHE_DIR))
    })?;
    let place = cache.directory().display();
    let failed = |verb, cause| Failure::new(format!("cannot {verb} `{place}`: {cause}"));
    let size = |bytes| sluice_text::bytes(bytes as f64);

    let text = match arguments.action {
        None => {
            let Usage { entries, bytes } = cache.usage().map_err(|cause| failed("read", cause))?;
            if cache.is_distrusted() {
                terminal::say(&format!(
                    "warning: the cache is not used, since other users may write `{place}`\n"
                ));
            }
            let (size, limit) = (size(bytes), size(settings.cache_cap()));
            format!("place    {place}\nentries  {entries}\nsize     {size}\nlimit    {limit}")
        }
        Some(Action::Clear) => {
            let Usage { bytes, .. } = cache.clear().map_err(|cause| failed("clear", cause))?;
            format!("deleted {} from `{place}`", size(bytes))
        }
    };
    terminal::print(&(text + "\n"))
}

//! Words the findings that compare work-items. A *stamp* records one access, and a *site* is the
//! compiler's number for a place in the source.

use sluice_abi::item_checks::{SharedAccess, variable_address};
use sluice_abi::launch::Launch;
use sluice_abi::observe::Kind;

use super::barriers::Divergence;
use super::detector::Race;
use super::global::GlobalMemory;
use super::{UninitialisedUse, group_shape};
use crate::check::findings::{CheckedProgram, Findings, Report, coordinates};
use crate::check::regions::Regions;

/// What is needed to name the memory and the work-items of one group's findings.
pub struct Reporter<'a> {
    pub launch: &'a Launch,
    /// The group's linear id.
    pub group: u64,
    pub accesses: &'a [SharedAccess],
    pub global: Option<&'a GlobalMemory>,
    pub regions: &'a Regions,
}

impl Reporter<'_> {
    pub fn race(&self, race: &Race, findings: &mut Findings) {
        let accesses = race.stamps.map(|stamp| &self.accesses[stamp.access()]);
        let key = findings.key(Kind::WorkItemRace, accesses.map(|access| access.site));
        findings.add(key, race.count, |checked| {
            let groups = race.stamps.map(|stamp| match self.global {
                Some(global) if !race.is_local => global.group_of(stamp.interval()),
                _ => self.group,
            });
            let is_one_group = groups[0] == groups[1];
            let side = |index: usize| {
                let (group, access) = (groups[index], accesses[index]);
                let mut who = self.work_item(group, race.stamps[index].item());
                if !is_one_group {
                    who +=
                        &format!(", of group {},", coordinates(group_shape(self.launch, group).0));
                }
                let verb = match (access.mode.writes, access.modifies) {
                    (false, _) => "reads",
                    (true, true) if !access.mode.is_atomic => "reads and writes",
                    (true, _) => "writes",
                };
                let how = if access.modifies && access.mode.is_atomic { " atomically" } else { "" };
                checked.place(access.site, format!("{who} {verb} it{how} here"))
            };
            let memory = self.memory(accesses[1], race.is_local, Some(race.address), checked);
            let whose = if is_one_group { "one group" } else { "different groups" };
            let (message, order) = match accesses.map(|access| access.mode.writes) {
                [true, true] => {
                    (format!("two work-items of {whose} write {memory} in no order"), [1, 0])
                }
                [earlier_writes, _] => (
                    format!("two work-items of {whose} read and write {memory} in no order"),
                    if earlier_writes { [1, 0] } else { [0, 1] },
                ),
            };
            let mut places = order.map(side).to_vec();
            places.extend(checked.callers(accesses[order[0]].site));
            Report { message, places, help: race_help(race, is_one_group) }
        });
    }

    pub fn divergence(&self, divergence: &Divergence, findings: &mut Findings) {
        let &Divergence { site, count, group_size, present, absent, other_site } = divergence;
        let key = findings.key(Kind::BarrierDivergence, [site, other_site.unwrap_or(site)]);
        findings.add(key, 1, |checked| {
            let [present, absent] = [present, absent].map(|item| self.work_item(self.group, item));
            let (message, mut places) = match other_site {
                Some(other) => (
                    "work-items of one group wait at different barriers".into(),
                    vec![
                        checked.place(site, format!("{present} waits here")),
                        checked.place(other, format!("{absent} waits here instead")),
                    ],
                ),
                None => (
                    format!("only {count} of a group's {group_size} work-items reach a barrier"),
                    vec![checked.place(
                        site,
                        format!("{present} waits here for {absent}, which does not come"),
                    )],
                ),
            };
            places.extend(
                checked
                    .callers(site)
                    .chain(other_site.into_iter().flat_map(|it| checked.callers(it))),
            );
            let help = "all the work-items of a group must reach a barrier, equally often: move it \
                        out of any `if` or loop that depends on the work-item, and let none return \
                        before it";
            Report { message, places, help: help.into() }
        });
    }

    pub fn uninitialised(&self, found: &UninitialisedUse, findings: &mut Findings) {
        let read = found.read;
        let access = &self.accesses[read.access()];
        let key = findings.key(Kind::UninitialisedRead, [access.site; 2]);
        findings.add(key, found.count, |checked| {
            let [reader, user] =
                [read.item(), found.item].map(|item| self.work_item(self.group, item));
            let memory = self.memory(access, true, None, checked);
            let mut places = vec![checked.place(access.site, format!("{reader} reads it here"))];
            places.extend(checked.callers(access.site));
            places.push(checked.place(found.site, format!("{user} uses the result here")));
            let help = "local memory starts with any values in each group: write this part first, \
                        and put a barrier between that and the read";
            let message =
                format!("read of a part of {memory} that no work-item of the group has written");
            Report { message, places, help: help.into() }
        });
    }

    /// Names a work-item by its global id.
    fn work_item(&self, group: u64, item: u32) -> String {
        let ((group, size), range) = (group_shape(self.launch, group), self.launch.range);
        let mut rest = u64::from(item);
        let id = std::array::from_fn(|dim| {
            let local = rest % size[dim];
            rest /= size[dim];
            range.global_offset[dim] + group[dim] * u64::from(range.local_size[dim]) + local
        });
        format!("work-item {}", coordinates(id))
    }

    /// Names the memory of an access, and the element at `address` if its object's start is known.
    fn memory(
        &self,
        access: &SharedAccess,
        is_local: bool,
        address: Option<u64>,
        checked: &CheckedProgram,
    ) -> String {
        let named = access.object.map(u64::from).filter(|&it| !checked.object(it).name.is_empty());
        let Some(number) = named else {
            return if is_local { "local memory" } else { "global memory" }.into();
        };
        let object = checked.object(number);
        let start = self.regions.start_of(number).unwrap_or(variable_address(number));
        let offset = address.filter(|_| !is_local).and_then(|address| address.checked_sub(start));
        match offset.and_then(|offset| offset.checked_div(object.element_bytes)) {
            Some(index) => format!("`{}[{index}]`", object.name),
            None => format!("`{}`", object.name),
        }
    }
}

fn race_help(race: &Race, is_one_group: bool) -> String {
    let fence = if race.is_local { "CLK_LOCAL_MEM_FENCE" } else { "CLK_GLOBAL_MEM_FENCE" };
    if race.lacks_fence {
        format!("the barrier between them does not order this memory; add `{fence}` to its flags")
    } else if is_one_group {
        format!(
            "put `barrier({fence})` between them, use atomics, or give each work-item its \
             own element"
        )
    } else {
        "a barrier orders only one group; use atomics, give each work-item its own element, or do \
         the second step in another kernel"
            .into()
    }
}

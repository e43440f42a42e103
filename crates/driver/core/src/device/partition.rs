//! Sub-devices, which `clCreateSubDevices` makes.
//!
//! A sub-device stands for a range of its parent's compute units, and the parent's back end makes a
//! device to run them. A back end's devices last as long as the process, so sub-devices with the
//! same units share one.
//!
//! A *back end* is the implementation that runs a device's commands. One that can be divided has a
//! `Partitioner`, which lists its processors, groups them by the cache or NUMA node that they
//! share, and makes the back ends of sub-devices.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys as cl;
use sluice_device::{AffinityDomain, Partitioner};
use sluice_os::ForkSafe;

use super::Backend;
use crate::{Device, Error, Result, require};

const EQUALLY: isize = cl::CL_DEVICE_PARTITION_EQUALLY;
const BY_COUNTS: isize = cl::CL_DEVICE_PARTITION_BY_COUNTS;
const BY_DOMAIN: isize = cl::CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN;
const NEXT_DOMAIN: u64 = cl::CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE;
/// The affinity domains, in the order in which [`NEXT_DOMAIN`] tries them.
const DOMAINS: [(u64, AffinityDomain); 5] = [
    (cl::CL_DEVICE_AFFINITY_DOMAIN_NUMA, AffinityDomain::Numa),
    (cl::CL_DEVICE_AFFINITY_DOMAIN_L4_CACHE, AffinityDomain::Cache(4)),
    (cl::CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE, AffinityDomain::Cache(3)),
    (cl::CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE, AffinityDomain::Cache(2)),
    (cl::CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE, AffinityDomain::Cache(1)),
];

/// How a sub-device came to be.
pub struct Partition {
    /// The device that it is a part of.
    pub parent: Arc<Device>,
    /// The list that it was made from.
    pub properties: Vec<isize>,
    part: Part,
}

#[derive(Clone, PartialEq, Eq)]
struct Part {
    /// Its compute units among the root device's.
    units: Range<usize>,
    /// Where its threads may run.
    processors: Vec<usize>,
}

/// The sub-devices that a list of properties asks for, before they are made.
pub struct PartitionPlan {
    parent: Arc<Device>,
    properties: Vec<isize>,
    parts: Vec<Part>,
}

impl Device {
    /// The ways in which it can be divided.
    pub fn partition_schemes(&self) -> &'static [isize] {
        if self.backend.partitioner().is_none() || self.info().compute_units == 1 {
            &[]
        } else if self.affinity_domains() == 0 {
            &[EQUALLY, BY_COUNTS]
        } else {
            &[EQUALLY, BY_COUNTS, BY_DOMAIN]
        }
    }

    /// The affinity domains by which it can be partitioned. One that would yield a single part is
    /// left out, since programs expect each reported domain to work. A device with more or fewer
    /// units than processors has none, as its units lie nowhere in particular.
    pub fn affinity_domains(&self) -> u64 {
        let Some(partitioner) = self.backend.partitioner() else { return 0 };
        let Part { units, processors } = self.part(partitioner);
        if units.len() == 1 || units.len() != processors.len() {
            return 0;
        }
        let divides =
            |shared| partitioner.groups(shared, &processors).is_some_and(|it| it.len() > 1);
        let known = DOMAINS.iter().filter(|(_, shared)| divides(*shared));
        known.fold(0, |all, (domain, _)| all | domain | NEXT_DOMAIN)
    }

    /// Works out what `properties` ask for. The list stops before its first 0.
    pub fn plan_partition(self: Arc<Self>, properties: &[isize]) -> Result<PartitionPlan> {
        let (&scheme, values) = properties.split_first().ok_or(Error::InvalidValue)?;
        // The scheme is one that the device reports.
        require(self.partition_schemes().contains(&scheme), Error::InvalidValue)?;
        let partitioner = self.backend.partitioner().ok_or(Error::InvalidValue)?;
        let Part { units, processors } = self.part(partitioner);
        let (properties, parts): (_, Vec<_>) = if scheme == BY_DOMAIN {
            let (domain, groups) = self.groups(partitioner, values, &processors)?;
            let parts = groups.into_iter().map(|group| (group.len(), group));
            (vec![scheme, domain as isize, 0], parts.collect())
        } else {
            // A list of counts has an end of its own, before that of the properties.
            let ends = if scheme == BY_COUNTS { &[0, 0][..] } else { &[0] };
            let parts = sizes(scheme, values, units.len())?.into_iter();
            ([properties, ends].concat(), parts.map(|size| (size, processors.clone())).collect())
        };
        let mut end = units.start;
        let place = |(size, processors)| {
            end += size;
            Part { units: end - size..end, processors }
        };
        Ok(PartitionPlan {
            parent: self,
            properties,
            parts: parts.into_iter().map(place).collect(),
        })
    }

    /// The domain that `values` name, and the processors of each of its parts.
    fn groups(
        &self,
        partitioner: &dyn Partitioner,
        values: &[isize],
        processors: &[usize],
    ) -> Result<(u64, Vec<Vec<usize>>)> {
        let &[wanted] = values else { return Err(Error::InvalidValue) };
        let wanted = wanted as u64;
        // It must be one of the domains that the device reports.
        let is_known = wanted.is_power_of_two() && self.affinity_domains() & wanted != 0;
        require(is_known, Error::InvalidValue)?;
        let tried = DOMAINS.iter().filter(|(domain, _)| wanted == *domain || wanted == NEXT_DOMAIN);
        let mut found = tried.filter_map(|&(domain, shared)| {
            Some((domain, partitioner.groups(shared, processors)?))
        });
        found.find(|(_, groups)| groups.len() > 1).ok_or(Error::DevicePartitionFailed)
    }

    fn part(&self, partitioner: &dyn Partitioner) -> Part {
        let units = 0..self.info().compute_units as usize;
        let whole = || Part { units, processors: partitioner.processors() };
        self.partition.as_ref().map_or_else(whole, |partition| partition.part.clone())
    }
}

impl PartitionPlan {
    /// How many sub-devices there would be.
    pub fn count(&self) -> usize {
        self.parts.len()
    }

    /// Makes them.
    pub fn make(self) -> impl ExactSizeIterator<Item = Arc<Device>> {
        let Self { parent, properties, parts } = self;
        parts.into_iter().map(move |part| {
            let backend = backend_for(&parent, &part);
            Device::new(
                backend,
                Some(Partition { parent: parent.clone(), properties: properties.clone(), part }),
            )
        })
    }
}

/// The compute units of each part, out of `units`.
fn sizes(scheme: isize, values: &[isize], units: usize) -> Result<Vec<usize>> {
    let sizes = values.iter().map(|&size| usize::try_from(size).ok());
    let sizes: Vec<_> = sizes.collect::<Option<_>>().ok_or(Error::InvalidDevicePartitionCount)?;
    let total = sizes.iter().copied().fold(0, usize::saturating_add);
    // The parts have no more compute units than the whole.
    require(total <= units, Error::InvalidDevicePartitionCount)?;
    match (scheme, &sizes[..]) {
        (EQUALLY, &[size]) => {
            // There must be a part that is smaller than the whole.
            require(size < units, Error::DevicePartitionFailed)?;
            Ok(vec![size; units / size])
        }
        (BY_COUNTS, [_, ..]) => Ok(sizes),
        _ => Err(Error::InvalidValue),
    }
}

/// What runs `part` of the device that `parent` is, or is a part of.
fn backend_for(parent: &Device, part: &Part) -> Backend {
    /// Each root device's back end, a part of it, and what runs that part.
    static MADE: ForkSafe<Vec<(Backend, Part, Backend)>> = ForkSafe::new(Vec::new());
    let mut root = parent;
    while let Some(partition) = &root.partition {
        root = &partition.parent;
    }
    let mut made = MADE.write();
    for (whole, known, backend) in made.iter() {
        if std::ptr::addr_eq(*whole, root.backend) && known == part {
            return *backend;
        }
    }
    let partitioner = root.backend.partitioner().expect("the device has a partition scheme");
    let backend = partitioner.sub_device(part.units.len(), &part.processors);
    made.push((root.backend, part.clone(), backend));
    backend
}

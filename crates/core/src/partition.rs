//! Sub-devices of the CPU.
//!
//! A sub-device stands for a range of its parent's compute units, and has a pool with that many
//! threads. Pools last as long as the process, so each range gets only one.

use std::ops::Range;
use std::sync::Mutex;

use opencl_sys::{CL_DEVICE_PARTITION_BY_COUNTS, CL_DEVICE_PARTITION_EQUALLY};
use sluice_sched::lock;
use sluice_settings::{Settings, Threads};

use crate::{Device, Error, Result, require};

/// How a sub-device came to be.
pub struct Partition {
    /// The device that it is a part of.
    pub parent: &'static Device,
    /// The list that it was made from.
    pub properties: Vec<isize>,
    /// Where its compute units start among the whole CPU's.
    first_unit: u32,
}

impl Device {
    /// The ways in which it can be divided.
    pub fn partition_schemes(&self) -> &'static [isize] {
        if self.is_cpu() && self.info().compute_units > 1 {
            &[CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS]
        } else {
            &[]
        }
    }

    /// The compute units of each part that `properties` ask for. The list stops before its first 0.
    pub fn part_sizes(&self, properties: &[isize]) -> Result<Vec<u32>> {
        let (scheme, values) = properties.split_first().ok_or(Error::InvalidValue)?;
        require(self.partition_schemes().contains(scheme), Error::InvalidValue)?;
        let units = self.info().compute_units;
        let sizes = values.iter().map(|&size| u32::try_from(size).ok());
        let sizes: Vec<_> =
            sizes.collect::<Option<_>>().ok_or(Error::InvalidDevicePartitionCount)?;
        let total: u64 = sizes.iter().copied().map(u64::from).sum();
        require(total <= units.into(), Error::InvalidDevicePartitionCount)?;
        match (*scheme, &sizes[..]) {
            (CL_DEVICE_PARTITION_EQUALLY, &[size]) => {
                require(size < units, Error::DevicePartitionFailed)?;
                Ok(vec![size; (units / size) as usize])
            }
            (CL_DEVICE_PARTITION_BY_COUNTS, [_, ..]) => Ok(sizes),
            _ => Err(Error::InvalidValue),
        }
    }

    /// Makes the sub-devices that [`part_sizes`](Self::part_sizes) describes.
    pub fn divide(&'static self, properties: &[isize]) -> Result<Vec<&'static Self>> {
        // A list of counts has an end of its own, before that of the properties.
        let ends = if properties.first() == Some(&CL_DEVICE_PARTITION_BY_COUNTS) { 2 } else { 1 };
        let mut end = self.partition.as_ref().map_or(0, |partition| partition.first_unit);
        let part = |size| {
            let (first_unit, properties) = (end, [properties, &[0, 0][..ends]].concat());
            end += size;
            Self::new(
                pool_for(first_unit..end),
                Some(Partition { parent: self, properties, first_unit }),
            )
        };
        Ok(self.part_sizes(properties)?.into_iter().map(part).collect())
    }
}

fn pool_for(units: Range<u32>) -> &'static dyn sluice_device::Device {
    type Pool = (Range<u32>, &'static dyn sluice_device::Device);
    static POOLS: Mutex<Vec<Pool>> = Mutex::new(Vec::new());
    let mut pools = lock(&POOLS);
    if let Some((_, pool)) = pools.iter().find(|(range, _)| *range == units) {
        return *pool;
    }
    let threads = Some(Threads(units.len()));
    let pool = sluice_cpu::device(&Settings { threads, ..sluice_settings::get().clone() });
    pools.push((units, pool));
    pool
}

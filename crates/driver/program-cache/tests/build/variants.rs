//! Tests of how the disk cache keeps a program's *variants*, each of which is the code of one
//! kernel for some facts of a launch, and the *catalogue* that lists them. `StandIn` is a builder
//! whose compiler is a script that counts its runs.

use std::fs;
use std::sync::Arc;

use sluice_abi::facts::{Facts, Geometry};
use sluice_abi::program::Kernel;
use sluice_program_cache::{Binary, Listing, Tier, VariantBuilder};

use crate::stand_in::{CPU, GPU, StandIn, assert_is_native};

fn binary(stand_in: &StandIn) -> Arc<Binary> {
    Arc::new(stand_in.build().product.unwrap().binary)
}

fn kernel(name: &str) -> Kernel {
    Kernel { name: name.into(), ..Kernel::default() }
}

fn facts(group: u32) -> Facts {
    Facts { geometry: Geometry::typical([group, 1, 1]), arguments: Vec::new() }
}

#[test]
fn a_variant_is_found_by_its_bitcode_target_kernel_and_facts() {
    let (stand_in, run) = (StandIn::new(), kernel("run"));
    let variants = VariantBuilder::new(&stand_in.builder, binary(&stand_in), CPU);
    assert_eq!(variants.find(&run, &facts(1)), None);
    assert_is_native(variants.make(&run, &facts(1), Some(Tier::Baseline)).ok());
    assert_eq!(variants.find(&run, &facts(2)), None);
    assert_eq!(variants.find(&kernel("other"), &facts(1)), None);

    // The stand-in gives every source the same bitcode.
    let other = stand_in.builder.build(b"other", b"-DA", &CPU).unwrap().product.unwrap().binary;
    let stored = Arc::new(Binary::decode(&other.encode()).unwrap());
    let find = |target| {
        VariantBuilder::new(&stand_in.builder, stored.clone(), target).find(&run, &facts(1))
    };
    assert_is_native(find(CPU));
    assert_eq!((find(GPU), stand_in.runs()), (None, 3));
}

#[test]
fn a_variant_with_no_tier_leaves_no_file() {
    let stand_in = StandIn::new();
    let variants = VariantBuilder::new(&stand_in.builder, binary(&stand_in), CPU);
    let before = stand_in.files();
    assert_is_native(variants.make(&kernel("run"), &facts(1), None).ok());
    assert_eq!(stand_in.files(), before);
}

#[test]
fn the_catalogue_lists_each_variant_once_and_is_cleared_with_the_cache() {
    let (stand_in, run) = (StandIn::new(), kernel("run"));
    let variants = VariantBuilder::new(&stand_in.builder, binary(&stand_in), CPU);
    let listing = |group, tier| Listing { facts: facts(group), tier };
    for (group, tier) in [(1, Tier::Baseline), (2, Tier::Hot), (1, Tier::Baseline)] {
        variants.make(&run, &facts(group), Some(tier)).unwrap();
    }
    variants.list(&run, listing(2, Tier::Rejected));
    assert_eq!(variants.catalogue(&run), [listing(1, Tier::Baseline), listing(2, Tier::Rejected)]);
    assert_eq!(variants.catalogue(&kernel("other")), []);
    stand_in.cache.clear().unwrap();
    assert!(stand_in.files().is_empty());
}

#[test]
fn a_damaged_catalogue_is_empty() {
    let (stand_in, run) = (StandIn::new(), kernel("run"));
    let variants = VariantBuilder::new(&stand_in.builder, binary(&stand_in), CPU);
    variants.list(&run, Listing { facts: facts(1), tier: Tier::Hot });
    let file = stand_in.files().into_iter().find(|it| it.extension().unwrap() == "list").unwrap();
    let mut bytes = fs::read(&file).unwrap();
    bytes[2] ^= 1;
    fs::write(file, bytes).unwrap();
    assert_eq!(variants.catalogue(&run), []);
}

use isolane::pad::{Partition, Placement};
use isolane::{Error, PadMode, Result};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::pad::pad_list;
use crate::{refused, seeded};

/// Placing padding is padding the list of each element's owner.
const PLACEMENTS: [(Placement, PadMode, Option<usize>); 3] = [
    (Placement::Unassigned, PadMode::Constant, None),
    (Placement::First, PadMode::Constant, Some(0)),
    (Placement::Edge, PadMode::Edge, None),
];

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn placement_equals_padding_the_owners(
        lens in vec(0..4_usize, 1..6),
        steps in vec(([-4..5_isize, -4..5], 0..PLACEMENTS.len()), 1..3),
    ) {
        let mut partition = Partition::from_lens(&lens)?;
        let mut owners: Vec<_> = (0..lens.len()).flat_map(|o| vec![Some(o); lens[o]]).collect();
        for (amounts, (placement, mode, value)) in steps.iter().map(|s| (s.0, PLACEMENTS[s.1])) {
            let (got, expected) = (partition.pad(amounts, placement), pad_list(&owners, mode, amounts, &value));
            prop_assert_eq!(got.is_ok(), expected.is_some());
            let Some(expected) = expected else { break };
            (partition, owners) = (got?, expected);

            prop_assert_eq!((partition.len(), partition.owners()), (owners.len(), lens.len()));
            prop_assert!(owners.iter().enumerate().all(|(at, &o)| partition.owner(at) == Ok(o)));
            let runs = owners.chunk_by(|a, b| a == b).map(|run| (run.len(), run[0]));
            prop_assert!(partition.runs().map(|(range, owner)| (range.len(), owner)).eq(runs));
            for owner in 0..lens.len() {
                let owned = (0..owners.len()).filter(|&at| owners[at] == Some(owner));
                prop_assert!(partition.ranges(owner)?.flatten().eq(owned));
            }
        }
    }
}

#[test]
fn even_shares_differ_by_at_most_one() -> Result<()> {
    assert_eq!(Partition::even(7, 3)?, Partition::from_lens(&[3, 2, 2])?);
    assert_eq!(Partition::even(2, 4)?, Partition::from_lens(&[1, 1, 0, 0])?);
    assert!(Partition::even(0, 2)?.is_empty());
    assert_eq!(Partition::even(3, usize::MAX)?.runs().len(), 3);
    Ok(())
}

#[test]
fn each_fault_has_its_own_error() -> Result<()> {
    refused(Partition::even(3, 0), "the number of owners is 0, but must be at least 1");
    refused(Partition::from_lens(&[]), "the number of owners is 0, but must be at least 1");
    assert!(matches!(Partition::from_lens(&[1, usize::MAX]), Err(Error::Overflow { .. })));
    refused(
        Partition::even(0, 2)?.pad([0, 2], Placement::Edge),
        "edge placement of 2 needs an element's owner, but the axis is empty there",
    );
    let rows = Partition::even(3, 2)?;
    assert!(matches!(rows.pad([1, -4], Placement::First), Err(Error::CropTooLarge { .. })));
    refused(rows.owner(3), "the index is 3, but must be less than 3");
    refused(rows.ranges(2).map(Iterator::count), "the owner is 2, but must be less than 2");
    Ok(())
}

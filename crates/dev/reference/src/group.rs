//! One work-group's place in its launch, and OpenCL C's work-item functions, which tell a kernel of
//! that place. An `item` is a work-item's local linear id.

use crate::launch::{Launch, coordinates};

#[derive(Clone, Copy)]
pub struct Group {
    pub launch: Launch,
    pub id: [usize; 3],
    /// Less than the launch's local size if the group is partial.
    pub size: [usize; 3],
}

impl Group {
    pub fn new(&launch: &Launch, id: [usize; 3]) -> Self {
        let side =
            |dim: usize| launch.local[dim].min(launch.global[dim] - id[dim] * launch.local[dim]);
        Self { launch, id, size: [0, 1, 2].map(side) }
    }

    pub fn items(&self) -> usize {
        self.size.iter().product()
    }

    /// What the work-item function `name` gives `item` for a dimension, if there is such a
    /// function.
    pub fn work_item_function(&self, name: &str) -> Option<fn(&Self, usize, usize) -> usize> {
        Some(match name {
            "get_local_id" => |it, item, dim| coordinates(item, it.size)[dim],
            "get_local_linear_id" => |_, item, _| item,
            "get_local_size" => |it, _, dim| it.size[dim],
            "get_enqueued_local_size" => |it, _, dim| it.launch.local[dim],
            "get_group_id" => |it, _, dim| it.id[dim],
            "get_num_groups" => |it, _, dim| it.launch.group_count(dim),
            "get_global_size" => |it, _, dim| it.launch.global[dim],
            "get_global_offset" => |it, _, dim| it.launch.offset[dim],
            "get_global_id" => |it, item, dim| {
                let start = it.launch.offset[dim] + it.id[dim] * it.launch.local[dim];
                start + coordinates(item, it.size)[dim]
            },
            "get_max_sub_group_size" => |it, _, _| it.launch.sub_group_size,
            "get_num_sub_groups" => |it, _, _| it.items().div_ceil(it.launch.sub_group_size),
            "get_sub_group_id" => |it, item, _| item / it.launch.sub_group_size,
            "get_sub_group_local_id" => |it, item, _| item % it.launch.sub_group_size,
            "get_sub_group_size" => |it, item, _| {
                let full = it.launch.sub_group_size;
                full.min(it.items() - item / full * full)
            },
            _ => return None,
        })
    }
}

//! Divides the nodes that we can run into as few groups as their order allows.

/// A node, in a list in which each comes after those that it reads.
pub(crate) struct Vertex {
    /// The nodes whose outputs it reads.
    pub(crate) sources: Vec<usize>,
    /// Whether it reads something that is neither a constant nor a node's output.
    pub(crate) reads_input: bool,
    pub(crate) is_ours: bool,
}

/// The members of each group, in order.
///
/// A node's stage counts how often a path to it leaves our nodes, and ours of one stage form a group. Stages
/// never fall along a path, so no foreign node lies between two of a group, and groups form no cycle.
pub(crate) fn divide(vertices: &[Vertex]) -> Vec<Vec<usize>> {
    let leaves = |from: usize, to: &Vertex| usize::from(vertices[from].is_ours && !to.is_ours);
    let (mut stages, mut is_constant) = (Vec::<usize>::new(), Vec::<bool>::new());
    for vertex in vertices {
        let sources = || vertex.sources.iter().copied();
        stages.push(sources().map(|it| stages[it] + leaves(it, vertex)).max().unwrap_or(0));
        is_constant
            .push(vertex.is_ours && !vertex.reads_input && sources().all(|it| is_constant[it]));
    }

    // What follows from constants joins its first reader, so that a dequantized weight is still packed.
    let mut latest = vec![None; vertices.len()];
    for (index, vertex) in vertices.iter().enumerate().rev() {
        if let Some(stage) = latest[index].filter(|_| is_constant[index]) {
            stages[index] = stage;
        }
        for &source in &vertex.sources {
            let stage = stages[index] - leaves(source, vertex);
            latest[source] = Some(latest[source].map_or(stage, |other: usize| other.min(stage)));
        }
    }

    let mut groups = vec![Vec::new(); stages.iter().max().map_or(0, |last| last + 1)];
    for (index, _) in vertices.iter().enumerate().filter(|(_, vertex)| vertex.is_ours) {
        groups[stages[index]].push(index);
    }
    groups.retain(|group| !group.is_empty());
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vertex(is_ours: bool, sources: &[usize]) -> Vertex {
        Vertex { sources: sources.to_vec(), reads_input: sources.is_empty(), is_ours }
    }

    #[test]
    fn a_branch_around_a_foreign_node_does_not_join_its_two_sides() {
        let vertices =
            [vertex(true, &[]), vertex(false, &[0]), vertex(true, &[0]), vertex(true, &[1, 2])];
        assert_eq!(divide(&vertices), [vec![0, 2], vec![3]]);
    }

    #[test]
    fn a_foreign_node_at_the_start_divides_nothing() {
        let vertices = [vertex(true, &[]), vertex(false, &[]), vertex(true, &[0, 1])];
        assert_eq!(divide(&vertices), [[0, 2]]);
    }

    #[test]
    fn a_computed_weight_joins_its_reader() {
        let weight = Vertex { reads_input: false, ..vertex(true, &[]) };
        let vertices = [
            weight,
            vertex(true, &[0]),
            vertex(true, &[]),
            vertex(false, &[2]),
            vertex(true, &[3, 1]),
        ];
        assert_eq!(divide(&vertices), [vec![2], vec![0, 1, 4]]);
    }
}

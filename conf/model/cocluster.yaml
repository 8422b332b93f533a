# Co-clustering: a rating is the mean of its user's and item's block, in a codebook from the target.
name: cocluster
about: {summary: Hard clusters of users and items}
needs:
  ratings: [ratings]

factors: 4  # clusters on each side
epochs: 10

knowledge:
  codebook: {part: codebook, data: [interactions], clusters: "${model.factors}"}
  user_start: {part: bands, data: [interactions], side: users, clusters: "${model.factors}"}
  item_start: {part: bands, data: [interactions], side: items, clusters: "${model.factors}"}
blocks:
  U: {rows: users, init: user_start}
  V: {rows: items, init: item_start}
terms:
  fit: {part: squared, data: interactions, rule: {part: core, left: U, core: codebook, right: V}}
constraints:
  users: {part: one_hot, block: U}
  items: {part: one_hot, block: V}
plan:
  - {solve: U, by: assign}
  - {solve: V, by: assign}
serve: fit

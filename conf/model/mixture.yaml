# A rating is drawn from the block of a user cluster and an item cluster, with soft memberships.
name: mixture
about: {summary: Soft clusters of users and items}
needs:
  ratings: [ratings]

factors: 8        # clusters on each side
epochs: 40
levels: 5         # of the rating scale
smoothing: 0.2    # imagined counts for each membership

knowledge:
  user_start: {part: bands, data: [interactions], side: users, clusters: "${model.factors}", share: 0.5}
  item_start: {part: bands, data: [interactions], side: items, clusters: "${model.factors}", share: 0.5}
blocks:
  U: {rows: users, init: user_start}
  V: {rows: items, init: item_start}
  B: {rows: ["${model.factors}", "${model.factors}"], width: "${model.levels}", init: ones}
terms:
  fit: {part: mixture, data: interactions, users: U, table: B, items: V}
  smooth_users: {part: dirichlet, block: U, weight: "${model.smoothing}"}
  smooth_items: {part: dirichlet, block: V, weight: "${model.smoothing}"}
  smooth_table: {part: dirichlet, block: B, weight: 0.1}
constraints:
  users: {part: simplex, block: U}
  items: {part: simplex, block: V}
  table: {part: simplex, block: B}
plan:
  - {solve: B, by: em}
  - {solve: U, by: em}
  - {solve: V, by: em}
serve: fit

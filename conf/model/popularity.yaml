# Every user is the same, so least squares scores an item by the share of users who chose it.
name: popularity
about: {summary: The share of users who chose an item}

blocks:
  U: {rows: users, width: 1, init: ones}
  V: {rows: items, width: 1, init: zeros}
terms:
  fit: {part: one_class, data: interactions, rule: {part: dot, left: U, right: V}, unobserved: 1}
plan:
  - {solve: V, by: cg, steps: 1}
serve: fit

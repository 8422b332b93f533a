# A row of factors for each user and item, whose last column is its bias.
factors: 32
epochs: 15
biases: true

blocks:
  U: {rows: users, bias: "${model.biases}", init: zeros}
  V: {rows: items, bias: "${model.biases}", spread: 0.3}
terms:
  fit:
    part: squared
    data: interactions
    rule: {part: dot, left: U, right: V, biases: "${model.biases}"}
plan:
  - {solve: U, by: cg}
  - {solve: V, by: cg}
serve: fit

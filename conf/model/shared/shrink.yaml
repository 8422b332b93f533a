# The penalty on U and V: λ Σ n^p |row|² / 2, for a row with n ratings.
penalty: 2.5           # λ
penalty_power: 0.35  # p; 0 is a plain L2 penalty, and 1 charges once for each rating

terms:
  shrink: {part: shrink, data: interactions, left: U, right: V, penalty: "${model.penalty}", power: "${model.penalty_power}", floor: 1}

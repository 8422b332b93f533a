# Matrix factorisation that chooses its own settings inside the training data, and then refits.
#   loss + λ (|U - X P|² + |P|² + |V - Y Q|² + |Q|²) / 2
# X and Y hold a column of ones and, for ratings, who rated what. `fusion` adds the other inputs.
name: tuned_mf
about: {summary: Matrix factorisation that tunes itself}

task: auto          # ranking or rating; auto is ranking, except under split=ratings
factors: auto       # auto takes this and the epochs from the task, below
epochs: auto
tuning_rounds: 2    # passes over the settings; 0 keeps their starting values
source_weights: {}  # fixes a source's weight, as in +model.source_weights.words=0.5
penalty: auto            # λ, for ranking; for ratings it is learned with the factors
unobserved_weight: auto  # for ranking; a positive has the weight 1
new_item_lift: auto      # for ranking: scales the scores of added items
idle_item_lift: auto     # for ranking: the same for the training items that have no feedback
new_item_evenness: auto  # for ranking: 1 gives their vectors one length, and 0 leaves them
new_user_contrast: auto  # for ranking: above 1 sets users without feedback further from the average

tune:
  rounds: ${model.tuning_rounds}
  values:
    source_weights: ${model.source_weights}
knowledge:
  user_sources: {part: sources, side: users, like: interactions, weights: source_weights}
  item_sources: {part: sources, side: items, like: interactions, weights: source_weights}
blocks:
  U: {rows: users, init: zeros}
  V: {rows: items}
  P: {rows: user_sources, width: U, init: zeros}
  Q: {rows: item_sources, width: V, init: zeros}
terms:
  fit: {data: interactions, rule: {part: dot, left: U, right: V}}
  users: {part: regression, block: U, map: P, sources: user_sources}
  items: {part: regression, block: V, map: Q, sources: item_sources}
serve: fit

tasks:
  ranking:
    factors: 384
    epochs: 7
    tune:
      trial: {factors: 96, epochs: 4}
      values:
        penalty: ${model.penalty}
        unobserved_weight: ${model.unobserved_weight}
        new_item_lift: ${model.new_item_lift}
        idle_item_lift: ${model.idle_item_lift}
        new_item_evenness: ${model.new_item_evenness}
        new_user_contrast: ${model.new_user_contrast}
    knowledge:
      user_sources: {data: []}
      item_sources: {data: []}
    terms:
      fit: {part: one_class, unobserved: unobserved_weight}
      users: {weight: penalty}
      items: {weight: penalty}
    plan:
      - {solve: U, by: cg, relaxation: 1.4}
      - {solve: P, by: cg, steps: 1}
      - {solve: V, by: cg, relaxation: 1.4}
      - {solve: Q, by: cg, steps: 1}
    new_rows:
      users: {contrast: new_user_contrast}
      items: {lift: new_item_lift, idle_lift: idle_item_lift, evenness: new_item_evenness}
  rating:
    factors: 32
    epochs: 120
    average: {after: 15, rank: 128}
    tune:
      trial: {factors: 8, epochs: 25, average: {after: 8, rank: 24}}
    needs:
      ratings: [ratings]
    knowledge:
      user_sources: {data: [interactions], ratings: true}
      item_sources: {data: [interactions], ratings: true}
    blocks:
      U: {bias: true}
      V: {bias: true, spread: 0.3}
    terms:
      fit: {part: squared, learn_noise: true, rule: {biases: true}}
      users: {weight: 25, learn: true}
      items: {weight: 25, learn: true}
    plan:
      - {solve: U, by: sample, steps: 5, relaxation: 1.6}
      - {solve: P, by: sample, steps: 2, relaxation: 1.6}
      - {solve: V, by: sample, steps: 5, relaxation: 1.6}
      - {solve: Q, by: sample, steps: 2, relaxation: 1.6}

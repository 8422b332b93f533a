# The target's loss. Ratings are fitted in units of their spread, around their mean.
task: auto              # rating, ranking, or auto: rating if the target has ratings
observed_weight: 10     # for ranking: the weight of a positive
unobserved_weight: 0.5  # for ranking: the weight of any other pair

terms:
  fit:
    part: feedback
    data: interactions
    task: ${model.task}
    observed: ${model.observed_weight}
    unobserved: ${model.unobserved_weight}
serve: fit

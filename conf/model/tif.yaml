# Transfer by integrative factorisation (Pan, Xiang and Yang, 2012): predictions stay in intervals.
defaults: [shared/factors@_here_, shared/shrink@_here_, _self_]
name: tif
about: {summary: Predictions kept inside intervals, style: integrative, strategy: constraint, plain: mf, weight: interval_weight, shuffle: ids}
needs:
  ratings: [ratings]
  "intervals (user_id, item_id, low, high)": [intervals]

interval_weight: 0.5

terms:
  intervals: {part: interval, data: intervals, scale: interactions, rule: "${model.terms.fit.rule}", weight: "${model.interval_weight}"}

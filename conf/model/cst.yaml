# Coordinate system transfer (Pan, Xiang, Liu and Yang, 2010): the factors are anchored to the
# singular vectors of auxiliary feedback. A side that has none keeps the target's own.
defaults: [orthogonal_mf, _self_]
name: cst
about: {summary: Factors anchored to auxiliary singular vectors, style: adaptive, strategy: regulariser, plain: orthogonal_mf, weight: transfer, shuffle: ids}
needs:
  "other feedback, or a domain that shares users or items": [feedback.*, domains.*@any]

transfer: 1  # 0 leaves the auxiliary data out; pull sets how hard it holds

relations:
  user_side: {data: [feedback.*, domains.*@users], weight: "${model.transfer}"}
  item_side: {data: [feedback.*, domains.*@items], weight: "${model.transfer}"}

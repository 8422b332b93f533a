# TagiCoFi (Zhen, Li and Yeung, 2009): users who tag alike get like factors.
defaults: [mf, _self_]
name: tagicofi
about: {summary: Users who tag alike stay close, style: integrative, strategy: regulariser, plain: mf, weight: tag_weight, shuffle: ids}
needs:
  "tags (user_id, item_id, tag)": [user_tags]

penalty: 2  # less than mf's, since the tags hold the factors too
tag_weight: 0.3
neighbours: 5  # each user's most similar, by the cosine of their tf-idf tags

relations:
  likeness: {part: similarity, data: user_tags, neighbours: "${model.neighbours}"}
terms:
  tags: {part: pairwise, block: U, data: likeness, weight: "${model.tag_weight}"}

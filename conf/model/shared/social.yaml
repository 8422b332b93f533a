# What the models of a trust graph share. Their papers bound the predictions with a sigmoid.
needs:
  user_graph (source, target): [user_graph]
link: sigmoid
penalty: 2  # less than mf's, since the graph holds the factors too

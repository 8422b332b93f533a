# Features as sparse rows. Other feedback enters as each rating over the row's number of them.
feature_weight: 1  # scales all features

relations:
  user_side: {part: profile, like: interactions, side: users, histories: shares, weight: "${model.feature_weight}", data: [user_features, feedback.*, domains.*@users]}
  item_side: {part: profile, like: interactions, side: items, histories: shares, weight: "${model.feature_weight}", data: [item_features, domains.*@items]}

# A share of the users whom the auxiliary data knows lose all target feedback.
defaults: [none, _self_]
name: cold_users
test: 0.2

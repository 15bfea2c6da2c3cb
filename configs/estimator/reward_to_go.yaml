# Only the rewards that follow each action.
defaults: [_base, _self_]

name: reward_to_go
baseline: none

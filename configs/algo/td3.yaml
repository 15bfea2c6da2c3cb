# @package _global_
# Twin delayed deep deterministic policy gradient.
defaults: [_continuous, _self_]

algo:
  name: td3
  exploration_std: 0.2  # the spread of the noise on actions taken, where 1 is half the action's range
  target_noise_std: 0.2  # the spread of the noise on the next action in the critics' target
  policy_delay: 2  # critic updates for each update of the policy and the target networks

# @package _global_
# Trust region policy optimisation: the natural gradient with a line search.
defaults: [npg, _self_]

algo:
  name: trpo
  line_search_steps: 10

# An Atari game as four stacked 84 x 84 grey frames, as every ALE/ id gets; needs the atari extra
id: ALE/Breakout-v5
kwargs:
  frameskip: 1  # the wrapper skips frames, so that it can pool the last two
wrappers:
  - AtariPreprocessing: {noop_max: 30, frame_skip: 4, screen_size: 84}
  - FrameStackObservation: {stack_size: 4}
# The customary half hour of play.
max_episode_steps: 27_000
# Its pixels already span their range.
normalize_observations: false

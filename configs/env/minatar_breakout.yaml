# Breakout on a 10 x 10 grid; needs the minatar extra
id: MinAtar/Breakout-v1

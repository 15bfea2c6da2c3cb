# Land between two flags; needs the box2d extra
id: LunarLander-v3

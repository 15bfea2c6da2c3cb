# Land between two flags, with continuous engines; needs the box2d extra
id: LunarLanderContinuous-v3

ROUNDING = 2.0**-8  # the largest relative error of a bfloat16, which has eight bits of precision

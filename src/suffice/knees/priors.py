"""Every prior and threshold of the knee model, with its reason. Lengths are shares of the unit square.

The thresholds that a user may want to move are options, in `RobustKneeConfig`.
"""

# What the curve is. Only the ratios count, and they were set so that about 1 in 500 simulated lines, with
# every kind of noise below, is given a knee.
LINE = 0.1
SHARP_CORNER = 0.2
ROUNDED_CORNER = 0.03  # for each of two widths
ARC = 0.035  # likewise
EXPONENTIAL, HYPERBOLA, LOGARITHM = 0.08, 0.06, 0.03
STEP = 0.03
STEP_AT_END = 0.1  # relative to others: a level of two samples is more often two stray readings
S_CURVE = BUMP = 0.005  # for each of two widths; low, because correlated noise makes both
FREE_CURVE = 0.3  # computed curves, such as inertia, have no noise and follow no formula
RUNNING_TOTAL = 0.01  # a sum of independent amounts: the free curve's counterpart without a knee
EACH_KNOT = 0.5  # a broken line with one more knot is this much less likely
SHORT_PIECE = 0.05  # a piece of length g is 1 + 0.05 / g times as likely, since a jump is one event
SWINGING = 0.2  # a peak or several bends, beside other verdicts: a random walk makes those most readily
SHAPE_ON_WALK = 0.1  # a pure random walk is more often alone than on top of a shape
COEFFICIENT_DENSITY = 0.5  # a height lies anywhere from −1 to 1
LEAST_DEPARTURE = 0.1  # a broken line's later heights lie within twice its highest, but no closer than this

# What the noise is. Again only the ratios count.
INDEPENDENT, CORRELATED, SMOOTHED, WALK, BLURRED_WALK, SEASONAL = 0.5, 0.2, 0.05, 0.24, 0.05, 0.05
# Erratic spacing marks a scatter of separate cases, whose errors seldom follow on from each other.
DEPENDENT_IN_SCATTER = 0.03
DEPENDENT_WITH_REPEATS = 0.7  # repeats and known errors mark separate measurements too, if less surely
CHANGING_SIZE = 0.02  # for each of the twelve ways in which the size may change
FEWEST_CYCLES = 3  # a slower wave is a shape, and not a season
CYCLE_CONTRAST = 1.0  # the three modes of a cycle must hold as much power as the twelve around them
NOISE_E_FOLDS = 8.0  # the log-uniform prior of the noise level, from the least noise to a third of the range
LEAST_NOISE = 1e-4  # no curve is trusted beyond this, so that exact data have a finite likelihood

# What counts as a knee.
LEAST_HEIGHT = 0.05  # above the chord; less is not seen on a plot
LONE_HEIGHT = 0.3  # the same when one sample makes the shorter arm, and may just be wrong
TURN_BACK = 0.5  # a curve that gives back this share of its rise has a peak
# The fill is the area between curve and chord, over the knee's height: 1/2 for two straight arms, and 2/3
# for a parabola or a square root. Between these fills, the contrast needed goes from a corner's to a bend's.
CORNER_FILL, BEND_FILL = 0.59, 0.66
LEAST_FILL = 1 / 3  # one bend fills at least 1/2, and real ones get some slack
OTHER_LOBE = 0.25  # how far one bend may cross to the other side of its chord, relative to its height
WIDEST_ROUNDING = 0.12  # a corner rounded over no more than this, each way, stays put when the range changes
FLAT_TOP = 0.005  # no real bend follows a formula, so places this near its greatest height are as good
NEARLY_FARTHEST = 0.75  # a corner is preferred to the farthest point if it stands this high beside it
COLLAPSE = 6.0  # a slope that drops by this factor, for good, marks where the flat part begins
LEVEL_SLOPE = 0.02  # slopes under this look alike on a plot
GENTLE_SLOPE = 0.3  # below this, turning is measured by difference, so that a smooth summit is no corner
CORNER_REACH = 0.05  # turning within this share of the shorter arm counts as one corner
NARROWEST_CORNER = 0.005  # and so does turning within this, which a plot cannot resolve
AGREEMENT = 0.95  # a formula's knee must stand this high on the outline, beside its farthest point
CLEAR_OUTLINE = (
    0.01  # an outline's corner overrules a smooth formula if it is known to this share of its height
)
SHIFT_PURITY = 0.15  # what a level shift may leave unexplained, as a share of its jump
SHORTEST_LEVEL = 0.05  # a jump nearer than this to an end is a steep arm

# What counts as one of several changes. The departure is the range of the curve's distance from its chord.
POINTS_PER_KNOT = 3  # a knot has a place, a height and a width
LEAST_KNOT_GAIN = 0.005  # a knot must remove the square of this share of the departure from the mean square
LEAST_LOCAL_HEIGHT = 0.03  # and stand this share of it from the chord between its neighbours
AMONG_SEVERAL = (
    2 / 3
)  # of a lone corner's contrast, which must also rule out an arc; a ratio of 1.5 by default
# Once a curve is known to have changes, what drifts or repeats in it is more often the curve's than the
# noise's. So in counting the knots, and only there, such noise loses this much log probability.
SLOW_NOISE_DISCOUNT = 3.0
LONGEST_RAMP = 0.03  # a longer one is two corners
RAMP_STEEPNESS = 4.0  # relative to the pieces beside it
RIVAL_KNEE = 0.5  # of several knees of one shape, the first is taken that is this high beside the highest

# Outliers.
WILD = 4.0  # standard deviations; normal noise strays so far once in 16,000 points
HARMLESS = 0.02  # a point that is off by less cannot move a knee
LEAP = 0.4  # an end that leaps by this share of the others' range may be the whole steep arm
UPRIGHT_ARM = 0.5  # an end as narrow as a ramp that alone covers this much of y is an arm, in any order
LONGEST_SPIKE = 4  # samples; a longer excursion is the curve's own
MOST_DROP_OUTS = 5  # at an end; a longer run is a level of its own

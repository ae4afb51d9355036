"""The solvers' thresholds and cost model. None of them can make an answer optimal.

They count work and never read a clock, so the same input takes the same steps on any machine.
"""

from qpsvm.runtime.validation import EPS

# Rounding.

SUM_ROUNDING = 4 * EPS  # of Σ|α|: an equality that is met this nearly is left alone
SNAP = 4 * EPS  # of the α in a step: one that ends this near to a bound is put on it
USUAL_ALPHA = 16.0  # typical α; a heavier row's rounding does not move the others onto bounds
NOISE_EXCUSED = 2.0  # times a row's rounding error: well within what the certificate excuses

# The Newton step.

MAX_FACE = 4000  # rows; the factorisation takes about half a second, and cannot be interrupted
DAMPING = 1e-13  # of the diagonal: enough for repeated rows, and the next step corrects for it
MORE_DAMPING = 100.0  # the factor on it each time that the factorisation fails
FLAT = 1e-3  # of a typical curvature, what stands in for that of a row that has none
# In widths of its box, the longest step that a row of almost no curvature may aim for. Pinning a
# longer one would cancel every digit of the others' steps.
LONGEST_STEP = 1e6
IMPLIED = 16 * EPS  # a constraint with no more than this left of its own is implied by the others
PINS_AT_ONCE = 64  # rows that may meet a bound are solved for together, at matrix speed

# The SMO's working set.

SMALL_SET, LARGE_SET = 256, 768  # rows: a larger set takes fewer rounds, but its block is square
LIVE_ROWS_A_PLACE = 32  # between those two, it grows with the live rows, and holds the free ones
WHOLE_SET = 1.5  # with fewer live rows than this many working sets, all of them are one
STEPS_A_ROW = 20  # the most steps on one block, whose gradient grows stale for the other rows
# A block is solved until its violation is this share of the worst. One that holds every live row
# may as well be solved further.
BLOCK_ACCURACY, WHOLE_ACCURACY = 0.1, 1e-3
SHRINK_BELOW = 0.8  # setting rows aside costs a pass, so it waits until it leaves this share

# Its first pass over a large problem.

FIRST_BATCH = 1024  # rows a round, while each is visited for the first time
FIRST_REACH = 0.5  # in units of T: how far beyond its margin a row may be and still take part
LEAST_TAKEN = 32  # the rows that a batch is taken to have had in play, at the least
MOSTLY_FREE = 4  # with this many free rows for each bounded one, a first pass only moves them again

# Its rough kernel values.

ROUGH_FROM = 2000  # points; fewer do not repay the passes in float64
MOST_BLUR = 1e-2  # in units of T: the error of the gradient if every α were on its far bound
MOST_ROUGHNESS = 2e-6  # of the kernel's spread, which is tiny where all its values are near 1
MOST_PASSES = 30  # in float64; a problem that needs more goes on without rough values
BLUR_REACH = 10.0  # times that error: a row so near to its margin may be on its other side
DRIFT_SHARE = 0.5  # of the worst violation: a gradient with such an error steers no further

# When it stops.

MARGIN = 0.25  # of the certificate's tolerance, since its gradient is computed anew
AT_NOISE, NEAR_NOISE = 2.0, 16.0  # times a free row's rounding: done; done if the gap is small
SWAMPED = 1e-3  # in units of T: rounding this large leaves nothing to steer by
ROUGH = 1e3  # times the rounding: a small problem's answer is then worth one exact Newton step
# The gradient keeps the rounding of the largest terms that it ever held. Once its terms have
# shrunk by this factor, as when a far row leaves the support, it is computed anew.
STALE = 1e3
# It has stalled if neither the violation has halved nor the objective risen by this share for
# PATIENCE rounds, PASSES over all rows, and SLOWDOWN times the rounds that it took to get there.
GAIN, PATIENCE, PASSES, SLOWDOWN = 1e-3, 100, 20, 3

# Shared equalities, which it meets by the method of multipliers.

PENALTY = 0.5  # ρ, in units of T/A; a larger one would shorten every step
SHARED_ACCURACY = 0.01  # of the tolerance: meeting them at the end must not move f
DRIFT = 5  # rounds in which they are the worst violation; then rows were set aside too soon

# Its cost model, in nanoseconds. A Newton step is taken once pairs have worked for as long as it
# would take, as in renting skis.

ROUND_COST = 1e5  # Python's share of a round
FACTOR_COST = 1 / 150  # for each row³ of a Cholesky factorisation
PIN_COST = 1 / 15  # for each row² of the face, when a row meets a bound
FAR_FROM_DONE, FAR_PRICE = 0.02, 8.0  # past this violation over T, one step will not be the last
READ_COST, STORE_COST = 0.25, 2.5  # for each cached kernel value; the second is for fresh memory
DEAR_ENTRY = 1.5  # the cost of a kernel value above which gathering it from the cache is quicker
READS_A_TASK = 2**19  # cached values that repay waking a thread
CACHE_SHARE = 0.75  # of the memory budget; the rest is for the Newton steps
LEAST_FACE = 1000  # rows that a Newton step may take whatever the budget

# Small problems, whose rounds are compiled.

TINY_SET, SET_A_FREE_ROW = 48, 2  # without Python's share, a small working set loses nothing
SMALL_FACE = 2000  # rows of a Newton step
SMALL_ROUND_COST, ROW_COST, STEP_COST = 3e3, 20.0, 60.0  # a round, each row in it, and a pair step
# The work after which a problem is handed over: so much for each entry of Q, and soon enough for
# Ctrl-C.
LEAST_BUDGET, BUDGET_AN_ENTRY, SMALL_BUDGET = 3e6, 300.0, 5e8

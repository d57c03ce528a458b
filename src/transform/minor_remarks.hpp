#pragma once

// The remarks on rewrites that need not be quicker than what a C compiler makes of the loop. The
// driver tells them by these names when it weighs a C nest, and takes any other rewrite for a gain.
namespace levada::transform::minor {

inline constexpr char kBranchesMasked[] = "branches turned into masks";
inline constexpr char kKeptInRegisters[] = "small array kept in registers";
inline constexpr char kLoopsCollapsed[] =
    "loops collapsed into one, since their rows follow each other";
inline constexpr char kLoopWrittenOut[] = "loop written out in full";
inline constexpr char kUnlikeLoopsFused[] = "loop fused with a later one of another kind";
inline constexpr char kCostlyStatementsFreed[] =
    "loop split: its costly statements need no order, and run apart";
inline constexpr char kWorkArrayPrivatized[] = "each iteration gets a work array of its own";
inline constexpr char kSplitAtPivot[] =
    "range split around the one iteration that the others depend on";
inline constexpr char kSplitAtBorders[] =
    "range split: in the long part, no window crosses an edge";
inline constexpr char kSplitAtTests[] =
    "range split: the long part has no wraparound or test of its index";
inline constexpr char kConditionInVectors[] =
    "condition tested in vectors, and the rest run only where it holds";

}  // namespace levada::transform::minor

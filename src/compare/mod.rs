//! Totals, intervals and verdicts.

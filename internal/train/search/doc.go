// Package search decides which parameters to try, and how many rounds each trial gets. It trains nothing:
// the caller adds the trials that a Study proposes, trains each as far as its Status wants, and reports the values.
//
// Poor trials are pruned by successive halving, and a Gaussian process over the earlier trials chooses the next one.
//
// Trials may be trained side by side, and their values may arrive in any order, without changing the outcome.
// Two rules see to that. A trial is judged only against trials with lower numbers, and waits for them if it must.
// A proposal sees a part of the earlier results that its number fixes, even if more have arrived.
// So the first trial always completes, and a longer study starts with the trials of a shorter one.
// The arithmetic follows the rules of package portable.
//
// The Go port of Optuna, c-bata/goptuna, cannot promise this: it learns from whichever trials have ended,
// and calls math.Exp, whose last bit depends on the CPU.
package search

// Package simulation tests whole jobs under faults, without processes, sockets or libxgboost. It has only tests.
//
// The real driver, session, coordinator and tracker run against simulated workers, on a network in memory
// and on the clock of testing/synctest. A simulated worker joins the tracker as libxgboost does, and its
// "trees" are hashes that the ring sums over all rows. So a row that is lost or counted twice, or a round
// that is repeated or skipped, changes the model.
//
// A seed picks a job and a schedule of faults. Each fault strikes at one message of the undisturbed job:
// just before it is sent, while it travels, or just after it has arrived. Every connection has a latency of
// its own, so things that could race happen at different instants, and a seed replays exactly:
//
//	go test ./internal/simulation -run 'TestSeeds/^1234$' -v
//
// A panic ends the whole test. With -v -parallel 1, the last seed that is printed is the one that caused it.
package simulation

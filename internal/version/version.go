// Package version names this release.
package version

// Version is compared between the driver and every worker before work starts,
// because the messages between them are not kept stable. It is a variable so
// that a build can set it with -ldflags -X.
var Version = "0.1.0"

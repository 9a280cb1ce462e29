// Package e2e tests the skillnode binary as its users run it: as processes, on loopback.
//
// Tests that hold a promised time do not run in parallel, so that the rest do not slow them.
//
// The tests of broken networks make their own network namespaces. They need root, iproute2 and nftables:
//
//	go test -tags netns -run Netns ./internal/test/e2e
//
// One more follows real MCP servers and an A2A agent, and calls them with examples/agent.
// It also needs the packages in testdata/servers, which .ci/run installs:
//
//	go test -tags netns,servers -run RealServers ./internal/test/e2e
package e2e

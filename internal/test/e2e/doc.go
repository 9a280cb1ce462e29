// Package e2e tests the skillnode binary as its users run it: as processes, on loopback.
//
// Tests that hold a promised time do not run in parallel, so that the rest do not slow them.
//
// The tests of broken networks make their own network namespaces. They need root, iproute2 and nftables:
//
//	go test -tags netns -run Netns ./internal/test/e2e
//
// Others use real MCP servers, an A2A agent, stock clients and MCP's conformance suite.
// They also need the packages in testdata/servers and testdata/clients, which .ci/run installs:
//
//	go test -tags netns,servers -run Real ./internal/test/e2e
package e2e

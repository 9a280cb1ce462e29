openapi: 3.1.0
info:
  title: MCP Registry API
  version: "1.0.0"
  description: >-
    This base serves the routes for reading of the API at https://github.com/modelcontextprotocol/registry
    under /v0.1/servers. The bridge's /openapi.json describes them.
paths: {}

package httpbridge

import _ "embed"

// openAPI names its server by a relative URL, which is right wherever the bridge is mounted.
//
//go:embed openapi.json
var openAPI string

func (b *bridge) getOpenAPI(c *call) error { return b.sendDocument(c, []byte(openAPI)) }

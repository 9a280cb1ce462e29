package follow

import (
	"errors"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream/a2aclient"
	"github.com/skillnode/skillnode/internal/upstream/access"
	"github.com/skillnode/skillnode/internal/upstream/mcpclient"
)

var errPartOfAgent = errors.New("some of its skills are switched off or not published, and a message could reach those too")

// prepareCalls marks the skills of a new answer as callable, if it came from a live server or an agent that can be called.
func (c *checker) prepareCalls(next *state, documents []convert.Document) {
	c.dropAgent()
	c.tools = nil
	if card := documents[0].Card(); card != nil && c.reader.Target.URL != "" {
		next.isAgent = true
		var err error
		c.agent, err = a2aclient.New(c.reader.Target, card)
		if err == nil && c.agent.Skills != len(next.skills) {
			c.dropAgent()
			err = errPartOfAgent
		}
		if err != nil {
			next.uncallable = err.Error()
		}
	}
	for i := range next.skills {
		next.skills[i].Callable = c.agent != nil || documents[0].IsLive()
	}
}

func (c *checker) dropAgent() {
	if c.agent != nil {
		c.agent.Close()
		c.agent = nil
	}
}

// connection returns what the last check, which passed, gives callers. It is nil if the server is not offered.
func (c *checker) connection(settled int64) *connection {
	session := c.reader.Session()
	if !c.reader.ForCalls || session == nil && c.agent == nil {
		return nil
	}
	if c.tools == nil {
		c.tools = toolsOf(c.state.skills)
	}
	return &connection{session: session, agent: c.agent, tools: c.tools, settled: settled}
}

// toolsOf leaves out a name that the server lists twice, since nobody can say which of the two a call would run.
func toolsOf(skills []access.Skill) map[string]liveTool {
	tools := map[string]liveTool{}
	for _, s := range skills {
		tool := liveTool{definition: definitionOf(s.Native)}
		if _, repeated := tools[tool.name]; repeated {
			tool.text = []byte("null") // which no listing has
		} else if !tool.isAgent {
			tool.mcp = mcpclient.NewTool(tool.text)
		}
		tools[tool.name] = tool
	}
	return tools
}

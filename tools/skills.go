package tools

import (
	"context"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"gpudiag/internal/skillset"
)

const (
	skillScheme  = "skill://"
	markdownType = "text/markdown"
)

// addSkills serves each skill as a prompt, and each of its pages as a resource, for clients that have not installed them.
func addSkills(mcpServer *server.MCPServer) error {
	skills, err := skillset.All()
	for _, skill := range skills {
		// A client has no folder to resolve a relative link in.
		linked := strings.NewReplacer("](references/", "]("+skillScheme+skill.Name+"/references/").Replace
		task := mcp.WithArgument("task", mcp.ArgumentDescription("What is slow or wrong, with its files or command."))
		mcpServer.AddPrompt(mcp.NewPrompt(skill.Name, mcp.WithPromptDescription(skill.Description), task),
			func(_ context.Context, request mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
				text := linked(skill.Body) + "\n\nLinks that start with " + skillScheme + " are resources of the gpudiag server, and so is each skill named here: " + skillScheme + "NAME/SKILL.md."
				if task := request.Params.Arguments["task"]; task != "" {
					text += "\n\n## The task\n\n" + task
				}
				return mcp.NewGetPromptResult(skill.Description, []mcp.PromptMessage{mcp.NewPromptMessage(mcp.RoleUser, mcp.NewTextContent(text))}), nil
			})
		for _, page := range skill.Pages {
			uri := skillScheme + page.Path
			mcpServer.AddResource(mcp.NewResource(uri, page.Path, mcp.WithResourceDescription(page.Title()), mcp.WithMIMEType(markdownType)),
				func(context.Context, mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
					return []mcp.ResourceContents{mcp.TextResourceContents{URI: uri, MIMEType: markdownType, Text: linked(page.Text)}}, nil
				})
		}
	}
	return err
}

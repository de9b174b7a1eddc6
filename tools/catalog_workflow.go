package tools

var workflowTools = []tool{}

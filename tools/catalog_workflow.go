package tools

var workflowTools = []tool{listWorkloads, createHarness, bisectCommand}

const { window, workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = async (context) => {
  const settings = workspace.getConfiguration("ucmtrace");
  const server = { command: settings.get("path"), args: ["lsp", `--timeout=${settings.get("timeout")}`] };
  const fileEvents = workspace.createFileSystemWatcher("**/*.ucm");
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "ucm" }));
  context.subscriptions.push(fileEvents);
  client = new LanguageClient("ucmtrace", server, { documentSelector, synchronize: { fileEvents } });
  try {
    await client.start();
  } catch {
    window.showErrorMessage(`Cannot run "${server.command}". Give the program's place in the setting ucmtrace.path.`);
  }
};

exports.deactivate = () => (client?.isRunning() ? client.stop() : undefined);

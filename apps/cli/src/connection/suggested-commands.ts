import type { Connection } from './connection';

/** A comment that asks for a new preview. It looks like a command, but is written on a pull request and takes no flags. */
const COMMENT = /^terrapulse plan( [0-9a-f]{40}| [0-9a-f]{64})?$/;

/**
 * Appends the connection's flags, such as `--context`, to each command that `text` suggests in backticks. The control
 * plane writes those suggestions, and cannot know how the user connects.
 */
export function withConnectionFlags(
  text: string,
  { flags, clientFlags, contextNamespace = 'default' }: Connection,
): string {
  const suggested = /`((?:terrapulse (?!serve\b)|kubectl (?:describe|events) |helm upgrade )[^`]*)`/g;
  return text.replace(suggested, (whole, command: string) => {
    if (COMMENT.test(command)) return whole;
    if (command.startsWith('kubectl')) return `\`${command}${clientFlags?.kubectl ?? ''}\``;
    if (command.startsWith('helm')) return `\`${command}${clientFlags?.helm ?? ''}\``;
    // The control plane suggests commands without `-n` when the Stack is in the namespace `default`. If the user's
    // kubeconfig context selects another namespace, add `-n default` so that the command still finds the Stack.
    const namespace = contextNamespace === 'default' || command.includes(' -n ') ? '' : ' -n default';
    return `\`${command}${namespace}${flags}\``;
  });
}

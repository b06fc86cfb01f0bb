import { fitName, type Ref } from '@terrapulse/api';

/** The names and labels that the engines' own `kubernetes` backend uses, so that either can read and lock for the other. */
export interface StateLayout {
  secret: Ref;
  lease: Ref;
  labels: Record<string, string>;
}

const WORKSPACE = 'default';

export function layoutOf({ namespace, name }: Ref): StateLayout {
  const suffix = fitName(name);
  return {
    secret: { namespace, name: `tfstate-${WORKSPACE}-${suffix}` },
    lease: { namespace, name: `lock-tfstate-${WORKSPACE}-${suffix}` },
    // None of the Stack's labels: GitOps tools prune what carries theirs, and Terraform finds state by label.
    labels: {
      tfstate: 'true',
      tfstateSecretSuffix: suffix,
      tfstateWorkspace: WORKSPACE,
      'app.kubernetes.io/managed-by': 'terraform',
    },
  };
}

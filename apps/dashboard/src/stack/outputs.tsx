import type { Ref } from '@terrapulse/api';
import type { OutputRow } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import type { ReactNode } from 'react';
import { useFetch } from '../api/hooks';
import { Empty, Loaded } from '../components/loading';
import { keyOf, escapeControls } from '../text';

/** Shows a Stack's outputs, and fetches them again whenever `stamp` changes. */
export function Outputs({ stack, stamp }: { stack: Ref; stamp: string }): ReactNode {
  const query = useFetch<OutputRow[]>(`stacks/${keyOf(stack)}/outputs`, stamp);
  return (
    <Loaded query={query}>
      {(outputs) =>
        outputs.length === 0 ? (
          <Empty title="It has no outputs" />
        ) : (
          <dl className="facts">
            {outputs.map((output) => (
              <Output key={output.name} output={output} />
            ))}
          </dl>
        )
      }
    </Loaded>
  );
}

function Output({ output: { name, text } }: { output: OutputRow }): ReactNode {
  const lines = text?.trimEnd().split('\n').length ?? 0;
  if (text === undefined || lines === 1) {
    return (
      <div>
        <dt>{escapeControls(name)}</dt>
        <dd>
          {text === undefined ? <i className="muted">sensitive, withheld</i> : <code>{escapeControls(text)}</code>}
        </dd>
      </div>
    );
  }
  return (
    <div className="long-output">
      <dt>
        {escapeControls(name)} · {count(lines, 'line')}
      </dt>
      <dd>
        <pre tabIndex={0} role="group" aria-label={`Value of ${escapeControls(name)}`}>
          {escapeControls(text)}
        </pre>
      </dd>
    </div>
  );
}

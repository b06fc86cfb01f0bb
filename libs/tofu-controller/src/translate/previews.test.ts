import { expect, it } from 'vitest';
import { pausedSpec, wantedStack } from '../drive/wanted-stack';
import { translateTerraform } from './terraform';

const PREVIEWS = 'terrapulse.dev/previews';
const PLAN_AS = 'terrapulse.dev/plan-as';
const WATCH_PATHS = 'terrapulse.dev/watch-paths';
const AS_PLANNER = '{forge: GitHub, useApplyIdentity: true}';
const SCOPED = { path: 'app', branchPlanner: { enablePathScope: true } };

const translate = (annotations: Record<string, string>, spec: object = {}, labels?: Record<string, string>) =>
  translateTerraform(
    {
      metadata: { name: 'app', namespace: 'ns', annotations, labels },
      spec: { interval: '10m', sourceRef: { kind: 'GitRepository', name: 'repo' }, ...spec },
    },
    { hasApplied: false, hasDefaultAccount: true },
  );

it('turns on no previews for spec.branchPlanner alone, and suggests an annotation that does', () => {
  const { spec, notes, blockers } = translate({}, SCOPED);
  expect({ spec, blockers }).toEqual({ spec: translate({}, { path: 'app' }).spec, blockers: [] });
  const [, name, value] = /annotation (\S+), such as "(.*)"/.exec(notes.join())!;
  expect(translate({ [name!]: value! }).spec?.previews).toEqual({
    forge: 'GitHub',
    secretRef: { name: 'branch-planner-token' },
    useApplyIdentity: true,
  });
});

it('takes another Secret, and a read-only identity in place of useApplyIdentity', () => {
  const annotations = {
    [PREVIEWS]: 'forge: GitLab\nsecretRef: {name: lab}',
    [PLAN_AS]: '{"serviceAccountName": "reader"}',
  };
  const { spec, notes } = translate(annotations);
  expect({ previews: spec?.previews, planAs: spec?.planAs, notes }).toEqual({
    previews: { forge: 'GitLab', secretRef: { name: 'lab' } },
    planAs: { serviceAccountName: 'reader' },
    notes: [],
  });
});

it.each([
  ['{forge: GitHub}', {}, 'read-only credentials'],
  ['{forge: Bitbucket, useApplyIdentity: true}', {}, 'forge'],
  ['{forge: GitHub', {}, 'not valid YAML'],
  ['&self {forge: *self}', {}, 'not valid YAML'],
  ['true', {}, 'previews'],
  ['', {}, 'previews'],
  [AS_PLANNER, { sourceRef: { kind: 'Bucket', name: 'b' } }, 'GitRepository'],
])('keeps the Stack running without previews if the annotation is %j and the spec has %j', (text, given, problem) => {
  const { spec, notes, blockers } = translate({ [PREVIEWS]: text }, given);
  expect({ spec, blockers }).toEqual({ spec: translate({}, given).spec, blockers: [] });
  expect(notes).toEqual([expect.stringMatching(new RegExp(`is ignored, so pull requests get no plans: .*${problem}`))]);
});

it("stops the Stack if its plan-as annotation is wrong, so that no plan falls back to the apply's identity", () => {
  const { spec, blockers } = translate({ [PLAN_AS]: '{serviceAccount: reader}' });
  expect({ suspend: spec?.suspend, blockers }).toEqual({ suspend: true, blockers: [expect.stringContaining(PLAN_AS)] });
});

it('sets watchPaths only if asked to, because enablePathScope never limited ordinary Runs', () => {
  const unasked = translate({ [PREVIEWS]: AS_PLANNER }, SCOPED);
  expect(unasked.spec).not.toHaveProperty('watchPaths');
  expect(unasked.notes).toEqual([expect.stringContaining('enablePathScope: has no effect')]);
  const asked = translate({ [PREVIEWS]: AS_PLANNER, [WATCH_PATHS]: '[]' }, SCOPED);
  expect({ watchPaths: asked.spec?.watchPaths, notes: asked.notes }).toEqual({ watchPaths: [], notes: [] });
});

it("does not run the branch planner's copy of an object, which follows a pull request's branch", () => {
  const { blockers } = translate({}, { planOnly: true }, { 'infra.weave.works/branch-planner': 'true' });
  expect(blockers).toEqual([expect.stringContaining('stop the branch planner')]);
});

it("turns previews off while the object's Stack is paused", () => {
  const { spec } = translate({ [PREVIEWS]: AS_PLANNER });
  expect(pausedSpec({} as any, { spec } as any)).toEqual({ ...spec, previews: undefined, suspend: true });
});

it("copies the object's grant of previews to its Stack, and takes it away again", () => {
  const grant = { 'terrapulse.dev/allow-previews-from': 'network' };
  const wanted = (annotations: object, stack?: any) =>
    wantedStack({ object: { metadata: { annotations } } as any, stack, lastRun: undefined }, translate({}).spec!);
  const granted = wanted(grant);
  expect(granted.metadata.annotations).toMatchObject(grant);
  expect(wanted({}, granted).metadata.annotations).not.toMatchObject(grant);
});

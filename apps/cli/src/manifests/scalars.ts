import { isSafeNumber } from 'lossless-json';
import type { Scalar } from 'yaml';

// kubectl reads YAML 1.1. These are booleans and numbers there, and text or other numbers in YAML 1.2.
const TRUE = /^(y|yes|on)$/i;
const FALSE = /^(n|no|off)$/i;
const OCTAL = /^[-+]?0[0-7]+$/;
const GROUPED = /^[-+]?[1-9]\d*(_\d+)+$/;

/** The value that kubectl finds in a scalar without quotes. */
export function asKubectlReads({ source = '', value }: Scalar): unknown {
  if (TRUE.test(source)) return true;
  if (FALSE.test(source)) return false;
  if (OCTAL.test(source)) return parseInt(source, 8);
  return GROUPED.test(source) ? Number(source.replaceAll('_', '')) : value;
}

/** Why a scalar without quotes may not come out as its writer meant. It may be a secret, so it is not repeated. */
export function doubtAbout({ source = '' }: Scalar): string | undefined {
  if (TRUE.test(source) || FALSE.test(source))
    return 'is read differently by kubectl; put it in quotes, or write true or false';
  if (OCTAL.test(source) || GROUPED.test(source))
    return 'is read differently by kubectl; put it in quotes, or write a plain number';
  if (/^0\d+$/.test(source)) return 'would lose its leading zero; put it in quotes, or write a plain number';
  if (/^-?\d+\.\d+$/.test(source) && !isSafeNumber(source))
    return 'has too many digits to keep them all; put it in quotes, and the engine reads it exactly';
  return undefined;
}
